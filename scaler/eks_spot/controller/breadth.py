"""How many hosts and zones a pool's workloads are kept apart over, which no sum of their requests shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Node
from eks_spot.model.pod_lists import PodList
from eks_spot.model.pods import Pod, Term
from eks_spot.model.selectors import selects


class Breadth:
    """The domains that the open nodes have, and how many of them must stay open."""

    def __init__(self, cluster: Cluster, nodes: Sequence[Node], open_nodes: Sequence[Node]) -> None:
        used = defaultdict[Term, set[str]](set)
        for node in nodes:
            for term in cluster.pods_on(node.name).finding(_parting_terms):
                used[term].add(_domain(node, term.key))
        # A node that was bought for a waiting replica is empty at first.
        waiting = Counter(term for pod in cluster.pending_pods for term in set(_parting(pod))) if used else Counter()
        self._needed = Counter[str]()
        for term, domains in used.items():
            self._needed[term.key] = max(self._needed[term.key], len(domains) + waiting[term])
        self._open = {key: Counter(_domain(node, key) for node in open_nodes) for key in self._needed}

    def can_spare(self, node: Node) -> bool:
        return all(
            domains[_domain(node, key)] > 1 or len(domains) > self._needed[key] for key, domains in self._open.items()
        )

    def spare(self, node: Node) -> None:
        for key, domains in self._open.items():
            domains[domain := _domain(node, key)] -= 1
            if not domains[domain]:
                del domains[domain]


def _domain(node: Node, key: str) -> str:
    return node.name if key == keys.HOSTNAME_LABEL else node.labels.get(key, "")


def _parting_terms(pods: PodList) -> tuple[Term, ...]:
    return tuple({term for pod in pods.needing_homes if pod.required or pod.preferred for term in _parting(pod)})


def _parting(pod: Pod) -> Iterator[Term]:
    """The terms that keep it from its own like.

    A move may gather replicas that are only spread over hosts, or would rather be. A Job stays where it first lands.
    """
    spreads = (each.term for each in (*pod.required.spreads, *pod.preferred.spreads))
    looser = (term for term in (*pod.preferred.repels, *spreads) if pod.finishes or term.key != keys.HOSTNAME_LABEL)
    return (term for term in (*pod.required.repels, *looser) if selects(term.selector, pod.labels))
