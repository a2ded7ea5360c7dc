"""Reading and resizing one cluster's Auto Scaling groups."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import boto3
from msgspec.structs import replace

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.aws.launch_versions import LaunchVersions
from eks_spot.aws.session import READING, WRITING, aws_errors
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Group, LaunchFailure

log = logging.getLogger(__name__)

_PAGE_SIZE, _ACTIVITIES = 100, 20
_ENDED = ("Successful", "Failed", "Cancelled")
# To a move, a list with no groups says that its nodes have ended. One that lasts this long is believed.
_DOUBT_SECONDS = 120


class AutoScaling:
    def __init__(self, session: boto3.Session, cluster: str, clock: Callable[[], float] = time.monotonic) -> None:
        with aws_errors():
            self._reader = session.client("autoscaling", config=READING)
            self._writer = session.client("autoscaling", config=WRITING)
        self._tags = (keys.ENABLED_TAG, keys.cluster_tag(cluster))
        self._clock, self._found_at = clock, -math.inf
        self._versions = LaunchVersions(session, clock)
        self._were_short: set[str] = set()

    def listed(self) -> list[Group]:
        """The cluster's groups, with no more than their descriptions say."""
        groups = self._describe(Filters=[{"Name": "tag-key", "Values": [tag]} for tag in self._tags])
        if groups:
            self._found_at = self._clock()
        elif self._clock() - self._found_at < _DOUBT_SECONDS:
            raise Unavailable("AWS lists none of the cluster's groups, where it listed some a moment ago")
        return groups

    def groups(self) -> list[Group]:
        groups = self._versions.applied_to(self.listed())
        # Once more for one that was short, since the autoscaler may have cancelled its request since.
        short = {group.name for group in groups if group.desired > len(group.members)}
        suspects, self._were_short = short | self._were_short, short
        return [replace(each, failure=self._failure(each.name)) if each.name in suspects else each for each in groups]

    def group(self, name: str) -> Group | None:
        return next(iter(self._describe(AutoScalingGroupNames=[name])), None)

    def set_desired(self, group: str, desired: int) -> None:
        with aws_errors():
            self._writer.set_desired_capacity(AutoScalingGroupName=group, DesiredCapacity=desired, HonorCooldown=False)

    def terminate(self, instance_id: str, *, refill: bool = False) -> None:
        """By id: were desired capacity simply lowered, AWS would choose the instance."""
        with aws_errors():
            self._writer.terminate_instance_in_auto_scaling_group(
                InstanceId=instance_id, ShouldDecrementDesiredCapacity=not refill
            )

    def complete_hook(self, group: str, instance_id: str) -> None:
        with aws_errors():
            self._writer.complete_lifecycle_action(
                AutoScalingGroupName=group,
                LifecycleHookName=keys.TERMINATION_HOOK,
                InstanceId=instance_id,
                LifecycleActionResult="CONTINUE",
            )

    def _failure(self, group: str) -> LaunchFailure | None:
        try:
            with aws_errors():
                ended = list(islice(self._ended_activities(group), _ACTIVITIES))
        except Unavailable as error:
            log.warning("Cannot tell whether %s has failed to launch: %s", group, error)
            return None
        failures = (
            LaunchFailure(each.get("EndTime", each["StartTime"]).timestamp(), each.get("StatusMessage", "no reason"))
            for each in ended
            if each["StatusCode"] != "Successful" and _is_a_launch(each.get("Description", "Launching"))
        )
        return max(failures, key=lambda failure: failure.at, default=None)

    def _ended_activities(self, group: str) -> Iterator[Mapping[str, Any]]:
        """The newest first. AWS lists those in progress before them, and a large scale-up fills pages with those."""
        paginator = self._reader.get_paginator("describe_scaling_activities")
        for page in paginator.paginate(AutoScalingGroupName=group, PaginationConfig={"PageSize": _PAGE_SIZE}):
            yield from (each for each in page.get("Activities", []) if each["StatusCode"] in _ENDED)

    def _describe(self, **which: Any) -> list[Group]:
        with aws_errors():
            paginator = self._reader.get_paginator("describe_auto_scaling_groups")
            pages = paginator.paginate(**which, PaginationConfig={"PageSize": _PAGE_SIZE})
            return [group for page in pages for group in read_groups(page)]


def _is_a_launch(description: str) -> bool:
    """Others fail too. A group of protected instances cancels a scale-in whenever its capacity is overwritten."""
    return description.startswith("Launching") and "into warm pool" not in description
