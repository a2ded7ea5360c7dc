"""The new nodes that a move may launch."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.resources import Resources
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.limits import Limit, caps_of
from eks_spot.planner.outdated import is_stopped
from eks_spot.planner.risk import spot_pool_of_launch, weight_of_launch
from eks_spot.planner.worth import Price
from eks_spot.scheduling.hosts import Host, Hosts

# The rest of a pool's nodes are left for scale-ups, and for moves, whose new nodes come before the old ones go.
_USUAL_SHARE_OF_A_POOL = 0.8


@dataclass(frozen=True, slots=True)
class Offer:
    group: Group
    host: Host
    price: Price
    caps: tuple[Limit, ...]


def offers_of(snapshot: Snapshot, settings: Settings) -> list[Offer]:
    priced = (group for group in snapshot.groups if snapshot.launch_price(group) is not None)
    return _offers(priced, snapshot, settings)


def unpriced_offers(snapshot: Snapshot, settings: Settings) -> list[Offer]:
    """They count for no cost, and serve only to replace like with like."""
    unpriced = (group for group in snapshot.groups if group.market and snapshot.launch_price(group) is None)
    return _offers(unpriced, snapshot, settings)


def _offers(groups: Iterable[Group], snapshot: Snapshot, settings: Settings) -> list[Offer]:
    offers, hosts = [], Hosts(snapshot.cluster)
    for group in sorted(groups, key=lambda group: group.name):
        host, price = hosts.of_group(group), snapshot.launch_price(group) or 0
        if host and can_launch(snapshot, group, settings):
            instance_type, zone = spot_pool_of_launch(snapshot, group) or ("", group.zones[0])
            caps = caps_of(group, instance_type, zone, settings.with_pool(group.settings))
            offers.append(Offer(group, host, Price(price, price * weight_of_launch(snapshot, settings, group)), caps))
    return offers


def slot_prices(offers: Sequence[Offer], demand: Mapping[str, Resources]) -> dict[str, float]:
    """By pool, a surcharge on each node that keeps small ones from using up its maximum. Mostly there is none."""
    pools = defaultdict[str, list[Offer]](list)
    for offer in offers:
        if offer.group.pool_limits.nodes < math.inf and any(demand.get(offer.group.pool, ())):
            pools[offer.group.pool].append(offer)
    return {pool: _slot_price(members, demand[pool]) for pool, members in pools.items()}


def _slot_price(offers: Sequence[Offer], demand: Resources) -> float:
    """The least at which a fleet of one shape that keeps within the maximum is as cheap as any that does not."""
    most = _USUAL_SHARE_OF_A_POOL * min(offer.group.pool_limits.nodes for offer in offers)
    fleets = [(nodes, nodes * offer.price.weighed) for offer in offers if (nodes := demand.share_of(offer.host.free))]
    most = max(most, min((nodes for nodes, _ in fleets), default=0))
    too_many = [(nodes, cost) for nodes, cost in fleets if nodes > most]
    surcharges = (
        max([0, *((cost - other_cost) / (others - nodes) for others, other_cost in too_many)])
        for nodes, cost in fleets
        if nodes <= most
    )
    return min(surcharges, default=0)


def can_launch(snapshot: Snapshot, group: Group, settings: Settings) -> bool:
    return is_steady(snapshot, group) and can_launch_once_steady(snapshot, group, settings)


def is_steady(snapshot: Snapshot, group: Group) -> bool:
    """While a group is changing size, the instance that a move asked for could not be told from the others."""
    return group.desired == len(group.members) and not snapshot.nodes_to_come(group)


def can_launch_once_steady(snapshot: Snapshot, group: Group, settings: Settings) -> bool:
    try:
        settings.with_pool(group.settings)
    except BadInput:
        return False
    allowed = group.max_size > 0 and takes_requests(group, settings)
    failing = snapshot.group_backoff(group) or snapshot.setback(group) or is_stopped(snapshot, group)
    return allowed and len(group.zones) == 1 and not failing


def takes_requests(group: Group, settings: Settings) -> bool:
    """If the autoscaler overwrote the raise of an unprotected group, AWS would end a node undrained."""
    return not group.halted and (group.is_protected or settings.launches_unprotected)
