"""Pods by node or by owner. A list that has not changed is handed from one cluster to the next, with its findings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from eks_spot.model.pods import Pod

Key = TypeVar("Key")
Found = TypeVar("Found")


class PodList(list[Pod]):
    """Never changed once it is made."""

    @cached_property
    def needing_homes(self) -> Sequence[Pod]:
        return [pod for pod in self if pod.needs_a_home]

    @cached_property
    def alike(self) -> Sequence[tuple[Pod, Mapping[str, int]]]:
        """One of each set that only its names and places tell apart, with how many of them each node has."""
        found: dict[object, tuple[Pod, dict[str, int]]] = {}
        for pod in self:
            if (known := found.get(look := as_rules_see(pod))) is None:
                known = found[look] = pod, {}
            known[1][pod.node] = known[1].get(pod.node, 0) + 1
        return list(found.values())

    def finding(self, find: Callable[..., Found], *given: object) -> Found:
        """Calls `find(self, *given)`, unless it was last given the same."""
        known = self._findings.get(find)
        if known is None or known[0] != given:
            known = self._findings[find] = given, find(self, *given)
        found: Found = known[1]
        return found

    @cached_property
    def _findings(self) -> dict[object, tuple[tuple[object, ...], Any]]:
        return {}


def as_rules_see(pod: Pod) -> tuple[object, ...]:
    """Replicas share their labels, which are slow to compare. So it only holds for as long as those are kept."""
    return id(pod.labels), pod.namespace, pod.owner, pod.required, pod.preferred, pod.stops_by is None


def listed_by(key: Callable[[Pod], Key], pods: Iterable[Pod]) -> dict[Key, PodList]:
    lists = defaultdict[Key, PodList](PodList)
    for pod in pods:
        lists[key(pod)].append(pod)
    return dict(lists)


def relisted(
    lists: dict[Key, PodList], key: Callable[[Pod], Key], gone: Sequence[Pod], come: Sequence[Pod]
) -> dict[Key, PodList]:
    """A pod that has only changed keeps its place."""
    result, arrivals, left = dict(lists), listed_by(key, come), {pod.uid for pod in gone}
    for name in dict.fromkeys([*map(key, gone), *arrivals]):
        new = {pod.uid: pod for pod in arrivals.get(name, ())}
        kept = [new.pop(pod.uid, None) if pod.uid in left else pod for pod in lists.get(name, ())]
        if pods := PodList(filter(None, [*kept, *new.values()])):
            result[name] = pods
        else:
            del result[name]
    return result
