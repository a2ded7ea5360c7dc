"""Whether a group can launch, by what AWS, the scaler and the autoscaler say."""

import dataclasses

from msgspec.structs import replace

from eks_spot.model.groups import Group
from eks_spot.model.signs import Signs
from eks_spot.model.snapshot import Snapshot


def with_failures(snapshot: Snapshot, signs: Signs) -> Snapshot:
    """Each group that is failing has the reason in `halted`."""
    groups = [replace(each, halted=each.halted or _why(each, snapshot, signs)) for each in snapshot.groups]
    return dataclasses.replace(snapshot, groups=groups)


def _why(group: Group, snapshot: Snapshot, signs: Signs) -> str:
    if backoff := snapshot.failed_launch(group):
        return backoff.why
    return f"the autoscaler has backed off: {why}" if (why := signs.backoffs.get(group.name)) else ""
