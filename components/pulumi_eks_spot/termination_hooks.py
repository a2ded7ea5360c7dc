"""The hook that holds an instance while the scaler drains it."""

from collections.abc import Callable, Mapping

import pulumi
import pulumi_aws as aws

from eks_spot.model import keys


class HookDemand:
    """Whether a cluster has a scaler that completes hooks. Its pools may be declared before that scaler, or after."""

    def __init__(self) -> None:
        self._has_scaler = False
        self._waiting: list[Callable[[], None]] = []

    def when_completed(self, declare: Callable[[], None]) -> None:
        if self._has_scaler:
            declare()
        else:
            self._waiting.append(declare)

    def note_scaler(self) -> None:
        self._has_scaler = True
        while self._waiting:
            self._waiting.pop(0)()


def termination_hooks(
    groups: Mapping[str, aws.autoscaling.Group], parent: pulumi.Resource
) -> dict[str, aws.autoscaling.LifecycleHook]:
    # Resources of their own, since a change to a group's initial hooks would replace the group.
    return {
        name: aws.autoscaling.LifecycleHook(
            name,
            name=keys.TERMINATION_HOOK,
            autoscaling_group_name=group.name,
            lifecycle_transition="autoscaling:EC2_INSTANCE_TERMINATING",
            heartbeat_timeout=keys.TERMINATION_HOOK_SECONDS,
            default_result="CONTINUE",
            # Otherwise it would go first, and a group that is dropped would lose its nodes undrained.
            opts=pulumi.ResourceOptions(parent=parent, deleted_with=group),
        )
        for name, group in groups.items()
    }
