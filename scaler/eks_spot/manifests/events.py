"""Which of EventBridge's events reach the scaler's queue, and who else may use that."""

from eks_spot.manifests.objects import Manifest

RETENTION_SECONDS = 300
"""By then a spot instance is gone, and a termination hook has timed out."""

_EVERY_ONE_OF = [
    "EC2 Spot Instance Interruption Warning",
    "EC2 Capacity Reservation Instance Interruption Warning",
    "EC2 Instance Rebalance Recommendation",
    "EC2 Instance-terminate Lifecycle Action",
]
# No event names a cluster, so this takes those of every instance in the account and region.
EVENT_PATTERN: Manifest = {
    "source": ["aws.autoscaling", "aws.ec2", "aws.health"],
    "$or": [
        {"detail-type": _EVERY_ONE_OF},
        {
            "detail-type": ["EC2 Instance State-change Notification"],
            "detail": {"state": ["stopping", "stopped", "shutting-down", "terminated"]},
        },
        {"detail-type": ["AWS Health Event"], "detail": {"service": ["EC2"], "eventTypeCategory": ["scheduledChange"]}},
    ],
}


def queue_policy(queue_arn: str, rule_arn: str) -> Manifest:
    """A message drains a node, so no rule but ours may send one."""
    sending = {
        "Effect": "Allow",
        "Principal": {"Service": "events.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": queue_arn,
        "Condition": {"ArnEquals": {"aws:SourceArn": rule_arn}},
    }
    without_tls = {
        "Effect": "Deny",
        "Principal": "*",
        "Action": "sqs:*",
        "Resource": queue_arn,
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    }
    return {"Version": "2012-10-17", "Statement": [sending, without_tls]}
