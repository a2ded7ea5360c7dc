"""Instances that run and have no Node. The autoscaler ends one after 15 minutes, and says nothing of why."""

import logging
from collections.abc import Set

from eks_spot.model.snapshot import Snapshot

log = logging.getLogger(__name__)

OVERDUE_SECONDS = 600
LIKELY_CAUSES = (
    "its role has no EC2_LINUX access entry or aws-auth row; its security group or its subnet's routes do not reach "
    "the API server and EC2's API; its user data is wrong or does not suit its image; a label stops the kubelet"
)


class UnjoinedInstances:
    """Whoever launched them. A group's description gives no launch times, so each counts from when it is first seen."""

    def __init__(self) -> None:
        self.overdue: Set[str] = frozenset()
        self._seen_at: dict[str, float] = {}
        self._joined: set[str] = set()

    def check(self, snapshot: Snapshot, groups_read_at: float) -> None:
        """By the time of the read, since an instance may have ended while AWS did not answer."""
        running = {key for key, member in snapshot.members.items() if member.instance.counts}
        self._joined = running & (self._joined | snapshot.cluster.node_of_instance.keys())
        self._seen_at = {key: self._seen_at.get(key, groups_read_at) for key in running - self._joined}
        overdue = {key for key, at in self._seen_at.items() if groups_read_at - at >= OVERDUE_SECONDS}
        for key in sorted(overdue - self.overdue):
            log.warning(
                "%s of %s has not joined the cluster in ten minutes. Likely causes: %s. "
                "Read its boot log with `aws ec2 get-console-output --latest --output text --instance-id %s`",
                key,
                snapshot.members[key].group.name,
                LIKELY_CAUSES,
                key,
            )
        self.overdue = overdue
