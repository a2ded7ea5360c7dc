"""Whether a tainted node could draw a pod away from its destination.

By resources one node leads another by 1 at most, and by spread by 2; the steering taint costs 3. So the taint decides,
and no node need be scored, unless an affinity favours a rival or another soft taint dilutes it.
"""

from collections.abc import Sequence

from eks_spot.model.pods import Pod, PodClass
from eks_spot.scheduling.gates import as_gates_see
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.scoring import Scoring, choices, heeds_steering, liking, pulls_on, shares_used


class Rivals:
    def __init__(self, layout: Layout, open_names: Sequence[str], avoided: Sequence[str]) -> None:
        self.open_names, self._layout, self._avoided = open_names, layout, set(avoided)
        # Of equals the first is chosen, so they keep the order of the open nodes.
        self._names = [name for name in dict.fromkeys([*open_names, *avoided]) if name in self._avoided]
        self._hosts = [layout.hosts[name] for name in self._names]
        """For their labels and taints. Their room changes."""
        self._steerable: dict[PodClass, bool] = {}
        self._best_liking: dict[object, int] = {}
        self._domains: dict[str, set[str]] = {}

    def cannot_win(self, mover: Mover, node: str) -> bool:
        """Under any scoring, for a pod that may land on the node. False means only that it is not proven."""
        if not self._names:
            return True
        pod, host = mover.successor, self._layout.hosts[node]
        if not self._is_steerable(pod.pod_class) or host.gate.discouragements(pod.pod_class):
            return False
        if pod.preferred_nodes and liking(pod, host) < self._most_liking(pod):
            return False
        return not mover.entangled or (not _could_tie(pod, host) and self._has_the_best_company(mover, host))

    def winners(self, mover: Mover, node: str) -> dict[Scoring, str]:
        names = self._names if node in self._avoided else [*self._names, node]
        with mover.gone(self._layout, lingering=True):
            chosen = choices(self._layout, mover.successor, names, self._avoided - {node})
        return {scoring: name or node for scoring, name in chosen.items()}

    def _is_steerable(self, pod: PodClass) -> bool:
        if (known := self._steerable.get(asked := as_gates_see(pod))) is None:
            diluted = any(host.gate.discouragements(asked) and host.gate.admits(asked) for host in self._hosts)
            known = self._steerable[asked] = heeds_steering(asked) and not diluted
        return known

    def _most_liking(self, pod: Pod) -> int:
        if pod.preferred_nodes not in self._best_liking:
            self._best_liking[pod.preferred_nodes] = max(liking(pod, host) for host in self._hosts)
        return self._best_liking[pod.preferred_nodes]

    def _has_the_best_company(self, mover: Mover, host: Host) -> bool:
        if not (pulls := pulls_on(self._layout, mover.successor)):
            return True
        with mover.gone(self._layout, lingering=True):
            for key, weight, counts in pulls:
                here = weight * counts.get(host.labels.get(key, ""), 0)
                unbeatable = weight < 0 and not here
                if not unbeatable and any(weight * counts.get(each, 0) > here for each in self._domains_by(key)):
                    return False
        return True

    def _domains_by(self, key: str) -> set[str]:
        if key not in self._domains:
            self._domains[key] = {host.labels.get(key, "") for host in self._hosts}
        return self._domains[key]


def _could_tie(pod: Pod, host: Host) -> bool:
    """A rival's lead is a full 3 only by the pod's own soft spread, and with a resource that it does not request."""
    asked = pod.pod_class.requests
    if not pod.preferred.spreads or (asked.cpu and asked.memory):
        return False
    return not all(0 < share < 1 for share in shares_used(pod.pod_class, host))
