"""Moving a failed request to the next group at once. The autoscaler would take a minute for each group that fails."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.controller import purchases
from eks_spot.controller.actions import Resize, Write
from eks_spot.controller.shortages import RECENT_SECONDS
from eks_spot.model.groups import Group, Market
from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Purchase, State
from eks_spot.ranking import live_ranking
from eks_spot.scheduling.demand import Demand
from eks_spot.scheduling.packing import size_of

# On an older read, the autoscaler may have moved the request itself.
_FRESH_SECONDS = 15


class _Choice(NamedTuple):
    group: Group
    nodes: int
    pods: Sequence[Pod]


def shifted(
    snapshot: Snapshot, demand: Demand, settings: Settings, groups_read_at: float
) -> tuple[State, list[Write], list[str]]:
    """The new request comes first and the failed one is withdrawn after it, so that a crash between loses nothing."""
    state, stuck, writes = snapshot.state, _stuck_groups(snapshot, settings), list[Write]()
    if purchases.must_wait(snapshot) or snapshot.now - groups_read_at > _FRESH_SECONDS:
        return state, writes, []
    taken_over = {each.instead_of for each in state.fallbacks} & {group.name for group in stuck}
    fallbacks = [each if each.instead_of in taken_over else replace(each, instead_of="") for each in state.fallbacks]
    news: list[str] = []
    for group in stuck:
        if group.name in taken_over or not (stranded := _stranded_by(group, demand)).movers:
            writes.append(Resize(group.name, group.desired, max(len(group.members), group.min_size)))
        elif not news:
            for other, count, pods in _successors(stranded, demand, snapshot, settings):
                bought = Purchase(other.name, other.desired, other.desired + count, snapshot.now, instead_of=group.name)
                fallbacks.append(bought)
                writes += purchases.deferred(pods, snapshot.now)
                news.append(f"Asking {other.name} for {count} in place of {group.name}, for {len(pods)} pending pods")
    return replace(state, fallbacks=tuple(fallbacks)), writes, news


def _stuck_groups(snapshot: Snapshot, settings: Settings) -> list[Group]:
    """With a request that has failed. A move withdraws its own."""
    state = snapshot.state
    ordered = {order.group for order in state.move.orders} if state.move else ()
    return [
        group
        for group in snapshot.groups
        if group.desired > max(len(group.members), group.min_size) and group.name not in ordered
        if purchases.may_raise(group, settings)
        if snapshot.failed_launch(group) and snapshot.now - state.failures_seen.get(group.name, 0) < RECENT_SECONDS
    ]


def _stranded_by(group: Group, demand: Demand) -> Demand:
    """The pods that its missing nodes would have held. The autoscaler may have its reasons to buy for no others."""
    if not (demand.layout and (host := demand.layout.launchable.get(group.name))):
        return Demand()
    waiting = [mover for mover in demand.movers if mover.pod.unschedulable]
    _, held = dataclasses.replace(demand, movers=waiting).copies_needed(host, group.desired - len(group.members))
    uids = {pod.uid for pod in held}
    return dataclasses.replace(demand, movers=[mover for mover in waiting if mover.pod.uid in uids])


def _successors(stranded: Demand, demand: Demand, snapshot: Snapshot, settings: Settings) -> list[_Choice]:
    """More than one, if the best cannot take all the pods."""
    bought, choices = Counter[str](), []
    while stranded.movers and (choice := _next_best(stranded, bought, snapshot, settings)):
        choices.append(choice)
        bought[choice.group.name] = choice.nodes
        stranded, demand = _without(choice.pods, stranded), _without(choice.pods, demand)
    # The autoscaler does not count our nodes until they join, and would buy as many again for the other pods.
    return [] if _outgrows_a_pool(demand, bought, snapshot, settings) else choices


def _outgrows_a_pool(rest: Demand, ours: Counter[str], snapshot: Snapshot, settings: Settings) -> bool:
    """Whether the other pending pods need more than a pool that we would buy from has left."""
    pools = {snapshot.group_named[name].kin for name in ours} & snapshot.pool_rooms.left.keys()
    if not (pools and rest.movers and rest.layout):
        return False
    bought, hosts = Counter(ours), rest.layout.launchable
    for group in (snapshot.group_named[rank.name] for rank in live_ranking(snapshot, rest, settings=settings)):
        if group.kin in pools and group.name in hosts and not snapshot.failed_launch(group):
            allowed = purchases.pool_rooms(group, snapshot, bought).nodes_for(group)
            count, pods = rest.copies_needed(hosts[group.name], allowed + 1)
            if count > allowed:
                return True
            bought[group.name] += count
            rest = _without(pods, rest)
    return False


def _without(pods: Sequence[Pod], demand: Demand) -> Demand:
    uids = {pod.uid for pod in pods}
    return dataclasses.replace(demand, movers=[each for each in demand.movers if each.pod.uid not in uids])


def _next_best(stranded: Demand, bought: Counter[str], snapshot: Snapshot, settings: Settings) -> _Choice | None:
    assert stranded.layout
    priority = {rank.name: rank.priority for rank in live_ranking(snapshot, stranded, settings=settings)}
    spot_failures = sum(
        group.market is Market.SPOT and group.name in snapshot.state.failures_seen for group in snapshot.groups
    )
    options = []
    for group in snapshot.groups:
        if purchases.may_raise(group, settings) and not (snapshot.failed_launch(group) or group.name in bought):
            host = stranded.layout.launchable[group.name]
            count, pods = stranded.copies_needed(host, purchases.nodes_allowed(group, snapshot, bought))
            if count:
                # Or each further pool that the pods could use would be given two tries.
                a_third_try = spot_failures > 1 and group.market is not Market.ON_DEMAND
                waste = count * host.allocatable.size / size_of(pods)
                options.append(((a_third_try, -priority[group.name], waste), _Choice(group, count, pods)))
    return min(options, key=lambda option: option[0])[1] if options else None
