"""What owns pods, and what limits their coming and going."""

from collections.abc import Mapping

from msgspec import Struct

from eks_spot.model import keys
from eks_spot.model.pods import Owner, Pod, PodClass, PodSelector


class Workload(Struct, frozen=True, kw_only=True):
    """A ReplicaSet, ReplicationController or StatefulSet: an owner that replaces an evicted pod."""

    id: Owner
    replicas: int
    parent: Owner | None = None
    """The Deployment, for most ReplicaSets."""
    updating: bool = False
    pinned: bool = False
    """Its template names a node, so a replacement would come straight back."""
    template: PodClass | None = None
    min_ready_seconds: int = 0

    @property
    def title(self) -> str:
        """What its user knows it as. Cool-downs go by this, so they outlast a rollout."""
        return str(self.parent or self.id)


class Deployment(Struct, frozen=True, kw_only=True):
    id: Owner
    updating: bool = False
    stale: bool = False
    """Its status is behind its spec."""
    never_doubles: str = ""
    """The part of its strategy that rules out one pod too many."""
    surge_pods: int = 0
    surge_percent: int = 25
    """Its maxSurge is one or the other."""
    template: PodClass | None = None
    """Given while it is scaled to zero, when none of its ReplicaSets has one."""

    def surge(self, replicas: int) -> int:
        """How many more pods a rollout makes at once."""
        return 0 if self.never_doubles else min(replicas, self.surge_pods + -(-replicas * self.surge_percent // 100))


class DaemonSet(Struct, frozen=True):
    id: Owner
    pod: Pod
    """As its template and its namespace's LimitRanges describe it."""


class Budget(Struct, frozen=True, kw_only=True):
    """A PodDisruptionBudget."""

    key: str
    pods: PodSelector
    allowed: int
    healthy: int = 0
    desired: int = 0
    stale: bool = False
    """Its status is behind its spec."""
    lets_unready_go: bool = False
    forbids_all: bool = False
    """By its spec no pod may ever be down, however many there are."""

    def refusal(self, pod: Pod) -> str:
        """Why the eviction API would refuse the pod, if it would."""
        if not pod.started or (not pod.ready and (self.lets_unready_go or self.healthy >= self.desired > 0)):
            return ""
        if self.stale:
            return f"{self.key} has changed, and has yet to be counted again"
        return f"{self.key} allows 0 disruptions" if self.allowed < 1 else ""


class Service(Struct, frozen=True):
    key: str
    pods: PodSelector
    through_nodes: bool
    """A load balancer may reach it through a port on every node."""


class Quota(Struct, frozen=True):
    """A ResourceQuota."""

    key: str
    left: Mapping[str, int]

    def lacks_room_for(self, pod: Pod) -> str:
        """The name of a limit that one more such pod would pass. Scopes are not read, so it may err towards full."""
        if self.key.partition("/")[0] != pod.namespace:
            return ""
        asked, limits = pod.pod_class.requests, pod.limits
        requests = {"cpu": asked.cpu, "memory": asked.memory, "ephemeral-storage": asked.storage, keys.GPU: asked.gpus}
        requests |= pod.pod_class.extras
        needs = {
            "pods": 1,
            "count/pods": 1,
            "limits.cpu": limits.cpu,
            "limits.memory": limits.memory,
            "limits.ephemeral-storage": limits.storage,
            **dict.fromkeys(["persistentvolumeclaims", "count/persistentvolumeclaims"], len(pod.own_claims)),
            **requests,
            **{f"requests.{name}": amount for name, amount in requests.items()},
        }
        return next((name for name, left in self.left.items() if needs.get(name, 0) > max(left, 0)), "")
