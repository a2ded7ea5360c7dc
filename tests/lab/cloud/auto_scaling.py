"""The fleet, on the groups whose definitions moto keeps."""

from types import SimpleNamespace

from moto.autoscaling.models import FakeAutoScalingGroup, InstanceState

from tests.lab.cloud import backends
from tests.lab.cloud.fleet import Fleet


def fleet(market):
    return Fleet(market, lambda: backends.auto_scaling().autoscaling_groups, _new_instance)


def groups():
    return list(backends.auto_scaling().autoscaling_groups.values())


def _new_instance(group, instance_id, instance_type, zone):
    instance = SimpleNamespace(id=instance_id, instance_type=instance_type, placement=SimpleNamespace(zone=zone))
    return InstanceState(instance, "Pending", autoscaling_group=group)


def _only_note_desired_capacity(group, desired):
    group.desired_capacity = group.min_size if desired is None else desired


def _update_keeping_policy(group, *args, mixed_instances_policy=None, **kwargs):
    kept = mixed_instances_policy or group.mixed_instances_policy
    _update(group, *args, mixed_instances_policy=mixed_instances_policy, **kwargs)
    group.mixed_instances_policy = kept


# moto would launch at once, with no type; and it erases the mixed policy when an update leaves that out.
_update = FakeAutoScalingGroup.update
FakeAutoScalingGroup.set_desired_capacity = _only_note_desired_capacity
FakeAutoScalingGroup.update = _update_keeping_policy
