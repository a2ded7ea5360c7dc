"""The fleet, on the groups whose definitions moto keeps."""

from types import SimpleNamespace

from moto.autoscaling.models import FakeAutoScalingGroup, InstanceState

from tests.lab.cloud import backends
from tests.lab.cloud.fleet import Fleet


def fleet(market):
    return Fleet(market, lambda: backends.auto_scaling().autoscaling_groups, _new_instance)


def groups():
    return list(backends.auto_scaling().autoscaling_groups.values())


class _Launched(InstanceState):
    launch_template = None
    """As it was at the launch. moto would give the default version of whatever template the group has now."""


def _new_instance(group, instance_id, instance_type, zone):
    instance = SimpleNamespace(id=instance_id, instance_type=instance_type, placement=SimpleNamespace(zone=zone))
    state, template = _Launched(instance, "Pending", autoscaling_group=group), group.ec2_launch_template
    number = template.get_version(group.launch_template_version).number
    state.launch_template = {"LaunchTemplateId": template.id, "LaunchTemplateName": template.name, "Version": number}
    return state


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
