"""Whether a group can launch, on a cluster with a scaler or without."""

from eks_spot.model.groups import Group
from eks_spot.model.snapshot import Snapshot

# A failed launch says little about one that is asked for later than this.
_RECENT_SECONDS = 600


def why_failing(group: Group, snapshot: Snapshot) -> str:
    """Empty if nothing is known against it."""
    if group.halted:
        return group.halted
    if backoff := snapshot.failed_launch(group):
        return backoff.why
    if group.failure and group.desired > len(group.members) and snapshot.now - group.failure.at < _RECENT_SECONDS:
        return f"{group.name} could not launch: {group.failure.message}"
    return ""
