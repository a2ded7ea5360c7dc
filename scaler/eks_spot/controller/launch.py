"""The first phase of a move: ask for the new nodes, wait for them, and check what really came."""

import dataclasses
from collections import Counter
from itertools import groupby

from msgspec.structs import replace

from eks_spot.controller.actions import Resize
from eks_spot.controller.bargains import is_above_its_price, undercut_by_on_demand
from eks_spot.controller.progress import (
    Progress,
    give_up,
    is_running,
    running_sources,
    with_arrivals,
    with_others_noted,
)
from eks_spot.model.durations import duration_text
from eks_spot.model.groups import Group
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Leg, Order, Phase, Source
from eks_spot.planner import Move, still_pays


def begin(move: Move, snapshot: Snapshot) -> ActiveMove:
    nodes = snapshot.cluster.node_named
    counts = Counter(new.group for new in move.launch)
    uids = {pod.key: pod.uid for name in move.remove for pod in snapshot.cluster.pods_on(name)}
    group_of = {new.name: new.group for new in move.launch}
    return ActiveMove(
        started_at=snapshot.now,
        progress_at=snapshot.now,
        saving=move.saving,
        renews=move.renews,
        route=tuple(
            Leg(node, tuple(uids[key] for key in keys if key in uids), group_of.get(node, ""))
            for node, keys in groupby(move.pods, move.pods.__getitem__)
        ),
        sources=tuple(Source(name, nodes[name].instance_id) for name in move.remove),
        orders=tuple(order_of(snapshot.group_named[name], count, snapshot) for name, count in counts.items()),
        destinations=tuple(
            sorted(name for name in nodes.keys() & move.pods.values() if snapshot.cluster.is_empty(name))
        ),
    )


def order_of(group: Group, count: int, snapshot: Snapshot) -> Order:
    return Order(
        group=group.name,
        count=count,
        price=snapshot.launch_price(group),
        desired_before=group.desired,
        instances_before=tuple(instance.id for instance in group.instances),
    )


def launch(move: ActiveMove, snapshot: Snapshot, settings: Settings) -> Progress:
    now = snapshot.now
    move = replace(move, orders=tuple(with_arrivals(order, snapshot) for order in move.orders))
    move = with_others_noted(move, snapshot)
    for order in move.orders:
        if why := _thwarted(order, move, snapshot):
            return give_up(move, now, why, failed_groups=(order.group,) if order.accepted else ())

    if awaited := tuple(order.group for order in move.orders if not _delivered(order, snapshot)):
        if now - move.progress_at > settings.launch_timeout_seconds:
            why = f"{awaited[0]} gave no Ready node in {duration_text(settings.launch_timeout_seconds)}"
            return give_up(move, now, why, failed_groups=awaited)
        raises = tuple(
            Resize(order.group, order.desired_before, order.desired_before + order.count)
            for order in move.orders
            if not order.accepted
        )
        return Progress(move, f"Waiting for new nodes from {', '.join(awaited)}", raises)

    if move.is_probe:
        group, instance = snapshot.members[move.newcomers[0]]
        return Progress(replace(move, phase=Phase.UNDOING, progress_at=now), f"{group.name} launched {instance.type}")
    route = _with_real_names(move, snapshot)
    avoided = tuple(snapshot.cluster.node_of_instance[instance_id].name for instance_id in move.newcomers)
    opening = replace(move, phase=Phase.OPENING, progress_at=now, route=route, avoided=avoided)
    if not move.renews:
        return _if_it_pays(move, opening, snapshot, settings)
    if any(group.has_outgrown(instance) for group, instance in map(snapshot.members.__getitem__, move.newcomers)):
        return give_up(move, now, "the launch template has changed again, so its new nodes are outdated too")
    return Progress(opening, "")


def _if_it_pays(move: ActiveMove, opening: ActiveMove, snapshot: Snapshot, settings: Settings) -> Progress:
    now = snapshot.now
    before = [snapshot.price_of(source.instance_id) for source in running_sources(move, snapshot)]
    after = [snapshot.price_of(instance_id) for instance_id in move.newcomers]
    if None in before + after:
        return give_up(move, now, "a price is missing, so the saving cannot be checked")
    cost, cost_after = sum(filter(None, before)), sum(filter(None, after))
    if not still_pays(cost, cost_after, snapshot, settings):
        dear = tuple(order.group for order in move.orders if is_above_its_price(order, snapshot))
        return _too_dear(move, now, f"what AWS launched costs ${cost_after:.4f} an hour, against ${cost:.4f}", dear)

    for instance_id in move.newcomers:
        if why := undercut_by_on_demand(instance_id, opening.route, snapshot, settings):
            return _too_dear(move, now, why, (snapshot.members[instance_id].group.name,))
    return Progress(replace(opening, saving=cost - cost_after), "")


def _too_dear(move: ActiveMove, now: float, why: str, groups: tuple[str, ...]) -> Progress:
    return dataclasses.replace(give_up(move, now, why, groups), too_dear=True)


def _with_real_names(move: ActiveMove, snapshot: Snapshot) -> tuple[Leg, ...]:
    unclaimed = {order.group: list(order.arrived) for order in move.orders}
    real = {
        planned: snapshot.cluster.node_of_instance[unclaimed[group].pop(0)].name
        for planned, group in {leg.node: leg.group for leg in move.route if leg.group}.items()
    }
    return tuple(Leg(real[leg.node], leg.pods) if leg.group else leg for leg in move.route)


def _thwarted(order: Order, move: ActiveMove, snapshot: Snapshot) -> str:
    if not (group := snapshot.group_named.get(order.group)):
        return f"{order.group} is gone"
    if not all(is_running(snapshot, instance_id) for instance_id in order.arrived):
        return f"a new instance of {order.group} was terminated"
    if group.failure and group.failure.at >= int(move.started_at) and len(order.arrived) < order.count:
        return f"{order.group} could not launch: {group.failure.message}"
    if not order.accepted and group.desired != order.desired_before:
        return f"someone else has resized {order.group}"
    if order.accepted and len(order.arrived) < order.count and group.desired <= len(group.members):
        # The autoscaler does this when it sees a launch fail.
        return f"the request to {order.group} was cancelled"
    return ""


def _delivered(order: Order, snapshot: Snapshot) -> bool:
    nodes = [snapshot.cluster.node_of_instance.get(instance_id) for instance_id in order.arrived]
    return len(nodes) == order.count and all(node and node.ready for node in nodes)
