"""What a group's description leaves out: what $Latest is, which versions are alike, and whether AWS refreshes it."""

import logging
import math
import time
from collections.abc import Callable, Sequence

import boto3
from msgspec.structs import replace

from eks_spot.aws.alike_versions import AlikeVersions
from eks_spot.aws.session import BRIEF, aws_errors, error_code
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Group, version_name

_log = logging.getLogger(__name__)

_PACE_SECONDS = 60
_KEEP_SECONDS = 300
_REFRESHING = ("Pending", "InProgress", "Cancelling", "RollbackInProgress", "Baking")
_MOST_IDS = 200
_UNKNOWN = "Groups that name $Latest or $Default are not rolled, as their versions are unknown: %s"


class LaunchVersions:
    """It makes no call while every group names its version by number and has no instance of another."""

    def __init__(self, session: boto3.Session, clock: Callable[[], float] = time.monotonic) -> None:
        with aws_errors():
            self._templates = _Templates(session, clock)
            self._alike = AlikeVersions(session, clock)
            self._refreshes = _Refreshes(session, clock)

    def applied_to(self, groups: Sequence[Group]) -> list[Group]:
        """It never fails: what AWS does not say stays unknown."""
        return self._refreshes.applied_to(self._alike.applied_to(self._templates.applied_to(groups)))


class _Templates:
    def __init__(self, session: boto3.Session, clock: Callable[[], float]) -> None:
        self._client, self._clock, self._asked_at = session.client("ec2", config=BRIEF), clock, -math.inf
        self._versions: dict[tuple[str, str], str] = {}
        self._instances: set[str] = set()
        """Those that there were at the last look."""

    def applied_to(self, groups: Sequence[Group]) -> list[Group]:
        aliased = [group for group in groups if group.alias and not group.rolled_by_aws]
        age = self._clock() - self._asked_at
        if aliased and (age >= _KEEP_SECONDS or (age >= _PACE_SECONDS and any(map(self._has_moved_on, aliased)))):
            self._look_up(aliased)
        return [
            replace(group, launches_from=self._versions.get(group.alias, ""))
            if group.alias and not self._has_moved_on(group)
            else group
            for group in groups
        ]

    def _has_moved_on(self, group: Group) -> bool:
        """A new instance of another version shows that the answer is old. It must not be taken for outdated."""
        version = self._versions.get(group.alias) if group.alias else None
        new = (each for each in group.instances if each.id not in self._instances)
        return bool(version) and any(each.launched_from not in ("", version) for each in new)

    def _look_up(self, groups: Sequence[Group]) -> None:
        self._asked_at, self._versions = self._clock(), {}
        self._instances = {each.id for group in groups for each in group.instances}
        ids = sorted({group.alias[0] for group in groups if group.alias})
        try:
            for start in range(0, len(ids), _MOST_IDS):
                self._describe(ids[start : start + _MOST_IDS])
        except Unavailable as error:
            _log.warning(_UNKNOWN, error)

    def _describe(self, ids: Sequence[str]) -> None:
        try:
            with aws_errors():
                for page in self._client.get_paginator("describe_launch_templates").paginate(LaunchTemplateIds=ids):
                    for template in page.get("LaunchTemplates", []):
                        name = template["LaunchTemplateId"]
                        self._versions[name, "$Latest"] = version_name(name, template["LatestVersionNumber"])
                        self._versions[name, "$Default"] = version_name(name, template["DefaultVersionNumber"])
        except Unavailable as error:
            if error_code(error) != "InvalidLaunchTemplateId.NotFound":
                raise
            if len(ids) == 1:
                _log.warning(_UNKNOWN, error)
            else:
                # One deleted template fails the call for them all, and EC2 does not say which it is.
                self._describe(ids[: len(ids) // 2])
                self._describe(ids[len(ids) // 2 :])


class _Refreshes:
    def __init__(self, session: boto3.Session, clock: Callable[[], float]) -> None:
        self._client, self._clock, self._quiet_until = session.client("autoscaling", config=BRIEF), clock, -math.inf
        self._asked_at = -math.inf
        self._refreshing: dict[str, bool] = {}
        """Of the groups with outdated instances, the longest unasked first."""

    def applied_to(self, groups: Sequence[Group]) -> list[Group]:
        """Each is asked about when it falls behind, and from then on one a minute, in turn."""
        behind = [
            group.name
            for group in groups
            if not group.rolled_by_aws and any(group.has_outgrown(each) for each in group.members)
        ]
        self._refreshing = {name: answer for name, answer in self._refreshing.items() if name in behind}
        due = [name for name in behind if name not in self._refreshing]
        if not due and self._clock() - self._asked_at >= _PACE_SECONDS:
            due = list(self._refreshing)[:1]
        if due and self._clock() >= self._quiet_until:
            self._ask(due)
        return [replace(group, rolled_by_aws=True) if self._refreshing.get(group.name) else group for group in groups]

    def _ask(self, names: Sequence[str]) -> None:
        self._asked_at = self._clock()
        try:
            with aws_errors():
                for name in names:
                    # The newest come first.
                    reply = self._client.describe_instance_refreshes(AutoScalingGroupName=name, MaxRecords=10)
                    refreshes = reply.get("InstanceRefreshes", [])
                    self._refreshing.pop(name, None)
                    self._refreshing[name] = any(each.get("Status") in _REFRESHING for each in refreshes)
        except Unavailable as error:
            self._quiet_until = self._clock() + _KEEP_SECONDS
            _log.warning("Cannot tell whether AWS is refreshing the instances of a group: %s", error)
