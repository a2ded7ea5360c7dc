"""Which launch template versions make the same node, whatever their numbers."""

import hashlib
import json
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import boto3
from msgspec.structs import replace

from eks_spot.aws.session import BRIEF, aws_errors, error_code
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Group, template_and_number, version_name

_log = logging.getLogger(__name__)

_NOT_FOUND = ("InvalidLaunchTemplateId.NotFound", "InvalidLaunchTemplateId.VersionNotFound")
_RETRY_SECONDS, _REFUSED_SECONDS = 60, 300


class AlikeVersions:
    """A version cannot be changed, so each is asked about once. One that cannot be read is like no other."""

    def __init__(self, session: boto3.Session, clock: Callable[[], float]) -> None:
        self._client, self._clock, self._quiet_until = session.client("ec2", config=BRIEF), clock, -math.inf
        self._digests: dict[str, str | None] = {}
        self._absent_at: dict[str, float] = {}

    def applied_to(self, groups: Sequence[Group]) -> list[Group]:
        """An instance that its group's present version would have made no different counts as launched from that."""
        behind = [group for group in groups if not group.rolled_by_aws and any(map(group.has_outgrown, group.members))]
        launched = {each.launched_from for group in behind for each in group.members if each.launched_from}
        wanted = launched | {group.launches_from for group in behind}
        self._digests = {name: digest for name, digest in self._digests.items() if name in wanted}
        self._absent_at = {
            name: at
            for name, at in self._absent_at.items()
            # One that an instance came from has been deleted. Any other may be too new for EC2 to show.
            if name in launched or self._clock() - at < _RETRY_SECONDS
        }
        if self._clock() >= self._quiet_until:
            self._look_up(sorted(wanted - self._digests.keys() - self._absent_at.keys()))
        return list(map(self._credited, groups))

    def _credited(self, group: Group) -> Group:
        if not (digest := self._digests.get(group.launches_from)):
            return group
        instances = (
            replace(each, launched_from=group.launches_from)
            if self._digests.get(each.launched_from) == digest
            else each
            for each in group.instances
        )
        return replace(group, instances=tuple(instances))

    def _look_up(self, names: Sequence[str]) -> None:
        numbers = defaultdict[str, list[int]](list)
        for template, number in filter(None, map(template_and_number, names)):
            numbers[template].append(number)
        try:
            for template in numbers:
                self._digests |= dict(self._described(template, numbers[template]))
                asked = {version_name(template, number) for number in numbers[template]}
                self._absent_at |= dict.fromkeys(asked - self._digests.keys(), self._clock())
        except Unavailable as error:
            refused = error_code(error) == "UnauthorizedOperation"
            self._quiet_until = self._clock() + (_REFUSED_SECONDS if refused else _RETRY_SECONDS)
            _log.warning("Launch template versions are compared by number, as their content is unknown: %s", error)

    def _described(self, template: str, numbers: Sequence[int]) -> Iterator[tuple[str, str | None]]:
        try:
            with aws_errors():
                paginator = self._client.get_paginator("describe_launch_template_versions")
                for page in paginator.paginate(LaunchTemplateId=template, Versions=list(map(str, numbers))):
                    for each in page.get("LaunchTemplateVersions", []):
                        yield version_name(template, each["VersionNumber"]), _digest(each.get("LaunchTemplateData", {}))
        except Unavailable as error:
            if error_code(error) not in _NOT_FOUND:
                raise
            # One deleted version fails the call for them all.
            for number in numbers if len(numbers) > 1 else ():
                yield from self._described(template, [number])


def _digest(data: Mapping[str, Any]) -> str | None:
    if not data or data.get("ImageId", "").startswith("resolve:"):
        return None  # a parameter's name does not say which image an instance got
    content = {key: value for key, value in data.items() if key != "TagSpecifications"}
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()
