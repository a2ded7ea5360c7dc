"""What EventBridge delivers about instances. Times are seconds since the epoch."""

import time
import uuid
from datetime import UTC, datetime
from email.utils import formatdate

ACCOUNT = "123456789012"
WARNING_SECONDS = 120


def interruption_warning(instance, at):
    detail = {"instance-id": instance.instance_id, "instance-action": "terminate"}
    return _event("aws.ec2", "EC2 Spot Instance Interruption Warning", instance, _zonal_arn(instance), detail, at)


def rebalance_recommendation(instance):
    detail = {"instance-id": instance.instance_id}
    return _event("aws.ec2", "EC2 Instance Rebalance Recommendation", instance, _zonal_arn(instance), detail)


def state_change(instance, state):
    arn = f"arn:aws:ec2:{_region(instance)}:{ACCOUNT}:instance/{instance.instance_id}"
    detail = {"instance-id": instance.instance_id, "state": state}
    return _event("aws.ec2", "EC2 Instance State-change Notification", instance, arn, detail)


def scheduled_change(instance, starts_at, code, status):
    detail = {
        "eventArn": f"arn:aws:health:{_region(instance)}::event/EC2/{code}/{code}_{instance.instance_id}",
        "service": "EC2",
        "eventScopeCode": "ACCOUNT_SPECIFIC",
        "eventTypeCode": code,
        "eventTypeCategory": "scheduledChange",
        "statusCode": status,
        "eventRegion": _region(instance),
        "startTime": formatdate(starts_at, usegmt=True),
        "lastUpdatedTime": formatdate(usegmt=True),
        "eventDescription": [{"language": "en_US", "latestDescription": "The instance's host is due for work."}],
        "affectedEntities": [{"entityValue": instance.instance_id}],
    }
    return _event("aws.health", "AWS Health Event", instance, instance.instance_id, detail)


def lifecycle_action(instance, hook, token):
    group = instance.auto_scaling_group.name
    arn = f"arn:aws:autoscaling:{_region(instance)}:{ACCOUNT}:autoScalingGroup:{uuid.uuid5(uuid.NAMESPACE_URL, group)}"
    detail = {
        "LifecycleActionToken": token,
        "AutoScalingGroupName": group,
        "LifecycleHookName": hook,
        "EC2InstanceId": instance.instance_id,
        "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        "Origin": "AutoScalingGroup",
        "Destination": "EC2",
    }
    kind = "EC2 Instance-terminate Lifecycle Action"
    return _event("aws.autoscaling", kind, instance, f"{arn}:autoScalingGroupName/{group}", detail)


def _event(source, kind, instance, resource, detail, at=None):
    return {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": kind,
        "source": source,
        "account": ACCOUNT,
        "time": f"{datetime.fromtimestamp(at or time.time(), UTC):%Y-%m-%dT%H:%M:%SZ}",
        "region": _region(instance),
        "resources": [resource],
        "detail": detail,
    }


def _zonal_arn(instance):
    """Spot's events give the zone for the region, and no account."""
    return f"arn:aws:ec2:{instance.availability_zone}:instance/{instance.instance_id}"


def _region(instance):
    return instance.availability_zone[:-1]
