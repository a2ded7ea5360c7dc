"""The zones that pods are held to, so that no workload that spans zones is shrunk to one."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence

from eks_spot.model import keys
from eks_spot.model.pods import Owner, Pod
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.survey import Standing
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.packing import Hop


def zone_of(layout: Layout, node: str) -> str:
    return layout.hosts[node].labels.get(keys.ZONE_LABEL, "")


def _two_zones_of(layout: Layout, owner: Owner | None, but: Container[str] = ()) -> set[str]:
    """Up to two of the zones that its pods are in, leaving out some nodes."""
    zones = set()
    for node in layout.census.replicas[owner] if owner else ():
        if node not in but and (zone := zone_of(layout, node)):
            zones.add(zone)
            if len(zones) == 2:
                break
    return zones


def spanning(layout: Layout, owners: Iterable[Owner | None]) -> list[Owner | None]:
    return [owner for owner in dict.fromkeys(owners) if len(_two_zones_of(layout, owner)) == 2]


def shrinks_to_one_zone(layout: Layout, route: Sequence[Hop]) -> bool:
    """With the layout as it is before the route, which empties its sources."""
    sources, arrivals = {hop.mover.pod.node for hop in route}, defaultdict[Owner | None, set[str]](set)
    for mover, node in route:
        arrivals[mover.pod.owner].add(zone_of(layout, node))
    return any(
        len(_two_zones_of(layout, owner, sources) | arrivals[owner] - {""}) < 2 for owner in spanning(layout, arrivals)
    )


def zone_holds(
    fleet: Fleet, sources: Sequence[Standing], is_pinned: Callable[[Pod], bool]
) -> dict[str, frozenset[str]]:
    """By the key of each pod that is held."""
    layout, holds, leaving = fleet.layout, {}, defaultdict[Owner | None, list[Pod]](list)
    for pod in (pod for node in sources for pod in node.pods if pod.owner):
        if zone := zone_of(layout, pod.node):
            leaving[pod.owner].append(pod)
            if is_pinned(pod):
                holds[pod.key] = frozenset([zone])
    names = {node.name for node in sources}
    for owner in spanning(layout, leaving) if fleet.settings.keep_two_zones else ():
        # The sources' best node first: that is the likeliest to be kept, and its zone to be cheap.
        pods = leaving[owner][::-1]
        zones = _two_zones_of(layout, owner, names).union(*(holds.get(pod.key, ()) for pod in pods))
        if not zones:
            zones = {zone_of(layout, pods[0].node)}
            holds[pods[0].key] = frozenset(zones)
        if len(zones) == 1:
            elsewhere = next(pod for pod in pods if zone_of(layout, pod.node) not in zones)
            holds[elsewhere.key] = fleet.survey.zones - zones
    return holds
