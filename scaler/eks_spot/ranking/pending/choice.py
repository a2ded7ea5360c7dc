"""Which group the expanders pick for a pod, in the autoscaler's next loop or a later one."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.catalog.instance_types import known_types
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.model.resources import MIB, Resources, total
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.tiers import Tiers
from eks_spot.ranking.expander import by_priority, is_ranked, level_of, waste
from eks_spot.ranking.pending.fits import obstacles
from eks_spot.ranking.pending.records import Choice, ChosenBy
from eks_spot.scheduling.demand import Demand, unmet_demand

# Each loop lays the cluster out afresh, and by then its pods and priorities will have changed.
_MOST_LOOPS = 10


class _Option(NamedTuple):
    group: Group
    nodes: int
    pods: Sequence[Pod]
    least_waste: float
    most_waste: float
    """It is reckoned on the tags' amounts or on a node's capacity, by what the autoscaler has seen since it started."""


def choice_for(wanted: Callable[[Pod], bool], demand: Demand, snapshot: Snapshot, tiers: Tiers | None) -> Choice | None:
    """For the first of the wanted pods. The autoscaler grows one group a loop, for all the pods that it holds."""
    earlier: list[str] = []
    waiting = {mover.pod.uid for mover in demand.movers}
    while options := _best_level(demand, snapshot, tiers):
        if len(earlier) == _MOST_LOOPS:
            demand = dataclasses.replace(demand, movers=[each for each in demand.movers if wanted(each.pod)])
            alone = choice_for(wanted, demand, snapshot, tiers)
            why = f"over {_MOST_LOOPS} scale-ups for other pods come first"
            return alone and dataclasses.replace(alone, by=ChosenBy.UNKNOWN, why=why, after=tuple(earlier))
        limit = min(each.most_waste for each in options)
        contenders = sorted((each for each in options if each.least_waste <= limit), key=_least_waste_first)
        if holders := [each for each in contenders if any(map(wanted, each.pods))]:
            by, why = _grounds(options, contenders, holders, snapshot, tiers)
            names, first = tuple(each.group.name for each in holders), holders[0]
            return Choice(groups=names, by=by, why=why, nodes=first.nodes, pods=len(first.pods), after=tuple(earlier))
        earlier.append(contenders[0].group.name)
        waiting -= {pod.uid for pod in contenders[0].pods}
        snapshot = _grown(snapshot, contenders[0])
        demand = unmet_demand(snapshot)
        demand = dataclasses.replace(demand, movers=[each for each in demand.movers if each.pod.uid in waiting])
    return None


def _best_level(demand: Demand, snapshot: Snapshot, tiers: Tiers | None) -> list[_Option]:
    able = (group for group in snapshot.groups if not any(obstacles(group, snapshot)))
    for groups in by_priority(able, tiers):
        if options := [option for group in groups if (option := _option(group, demand))]:
            return options
    return []


def _option(group: Group, demand: Demand) -> _Option | None:
    if not (demand.layout and (host := demand.layout.launchable.get(group.name))):
        return None
    nodes, pods = demand.copies_needed(host, group.max_size - group.desired)
    if not nodes:
        return None
    known = (each for name in group.types if (each := known_types().get(name)))
    nominal = next((Resources(each.vcpus * 1000, each.memory_mib * MIB) for each in known), Resources())
    sizes = host.allocatable, host.allocatable.at_least(nominal)
    used = total(pod.pod_class.requests for pod in pods)
    return _Option(group, nodes, pods, *(waste(used, size.times(nodes)) for size in sizes))


def _least_waste_first(option: _Option) -> tuple[float, str]:
    return option.least_waste, option.group.name


def _grounds(
    options: Sequence[_Option],
    contenders: Sequence[_Option],
    holders: Sequence[_Option],
    snapshot: Snapshot,
    tiers: Tiers | None,
) -> tuple[ChosenBy, str]:
    group = holders[0].group
    ranked = is_ranked(group, tiers)
    if len(options) == 1 and ranked:
        return ChosenBy.PRIORITY, f"its priority, {level_of(group, tiers)}, is the highest of the options"
    if len(options) == 1:
        return ChosenBy.ONLY_OPTION, "it is the only option"
    among = f"of the {len(options)} options" + (f" at priority {level_of(group, tiers)}" if ranked else "")
    if len(contenders) == 1:
        return ChosenBy.LEAST_WASTE, f"{among}, it would leave the least CPU and memory idle"
    if len(holders) < len(contenders):
        return ChosenBy.UNKNOWN, f"{among}, one that holds only other pods may waste as little, and come first"
    exact = all(each.least_waste == each.most_waste or not snapshot.nodes_of(each.group) for each in contenders)
    if exact and len({each.least_waste for each in contenders}) == 1:
        return ChosenBy.RANDOM, f"{among}, they waste the least, and alike"
    return ChosenBy.UNKNOWN, f"{among}, they waste the least, and the rest turns on which nodes the autoscaler has seen"


def _grown(snapshot: Snapshot, option: _Option) -> Snapshot:
    """The expanders judge an option before a quota has cut it down."""
    nodes = min(option.nodes, snapshot.pool_rooms.nodes_for(option.group))
    grown = replace(option.group, desired=option.group.desired + nodes)
    return dataclasses.replace(snapshot, groups=[grown if each is option.group else each for each in snapshot.groups])
