"""The new nodes to buy for a set of pods."""

from collections.abc import Sequence
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.planner.fleet import Fleet, Offer
from eks_spot.planner.records import NewNode
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import Hop, fill, pack, size_of


class Purchase(NamedTuple):
    nodes: tuple[NewNode, ...] = ()
    route: tuple[Hop, ...] = ()

    @property
    def price(self) -> float:
        return sum(node.price for node in self.nodes)

    def plus(self, name: str, offer: Offer, hops: Sequence[Hop]) -> "Purchase":
        return Purchase((*self.nodes, NewNode(name, offer.group.name, offer.price)), (*self.route, *hops))


def cheapest_purchase(
    fleet: Fleet, movers: Sequence[Mover], others: Sequence[str], least_priority: int, *, fussy: bool
) -> Purchase | None:
    """Buys the best value node by node, and stops wherever one last node for all the rest comes cheapest.

    It changes the layout, so call it in a trial.
    """
    layout, bought, complete = fleet.layout, Purchase(), list[Purchase]()
    offers, names = _worth_trying(fleet, movers, least_priority), fleet.new_names()
    while movers:
        name, groups = next(names), [fleet.offers[node.group].group for node in bought.nodes]
        values = []
        for offer in offers:
            if fleet.can_add(offer.group, groups):
                with layout.trial():
                    layout.add(offer.host.named(name))
                    hops, rest = fill(layout, name, movers, fussy=fussy)
                if hops:
                    values.append((offer.price / size_of(hop.mover.successor for hop in hops), offer))
                if not rest:
                    complete.append(bought.plus(name, offer, hops))
        if not values:
            break
        _, offer = min(values, key=lambda value: value[0])
        layout.add(offer.host.named(name))
        hops, movers = fill(layout, name, movers, fussy=fussy)
        if any(mover.entangled for mover in movers):
            # The new node's pods may have made others welcome on earlier nodes.
            more, movers = pack(layout, [*others, *(node.name for node in bought.nodes), name], movers, fussy=fussy)
            hops += more
        bought = bought.plus(name, offer, hops)
    else:
        complete.append(bought)
    return min(complete, key=lambda purchase: purchase.price, default=None)


def _worth_trying(fleet: Fleet, movers: Sequence[Mover], least_priority: int) -> list[Offer]:
    """Of groups that these pods cannot tell apart, the cheapest that has room."""
    classes = list(dict.fromkeys(mover.successor.pod_class for mover in movers))
    choosy = [mover.pod for mover in movers if mover.entangled or mover.has_preferences]
    terms = {term for pod in choosy for term in (*pod.required.terms(), *pod.preferred.terms())}
    terms.update(*map(fleet.layout.census.terms_on, choosy))
    liked = {each.key for pod in choosy for _, selector in pod.preferred_nodes for each in selector}
    labels = sorted({term.key for term in terms}.union(liked) - {keys.HOSTNAME_LABEL})
    cheapest: dict[object, Offer] = {}
    for offer in sorted(fleet.offers.values(), key=lambda offer: offer.price):
        if offer.group.priority >= least_priority and fleet.can_add(offer.group, ()):
            host = offer.host
            verdicts = (*map(host.takes, classes), *map(host.gate.discouragements, classes))
            cheapest.setdefault((host.free, *host.extras.items(), *verdicts, *map(host.labels.get, labels)), offer)
    return list(cheapest.values())
