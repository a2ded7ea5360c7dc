"""New nodes for the few pods whose rules the packer could not meet, chosen on the layout itself."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.model.groups import Group
from eks_spot.model.resources import Resources, total
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.offers import Offer
from eks_spot.planner.records import NewNode
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import SLOT_SIZE, Hop, fill, pack, size_of


class Purchase(NamedTuple):
    nodes: tuple[NewNode, ...] = ()
    route: tuple[Hop, ...] = ()

    @property
    def price(self) -> float:
        return sum(node.price for node in self.nodes)

    def plus(self, name: str, offer: Offer, hops: Sequence[Hop]) -> "Purchase":
        return Purchase((*self.nodes, NewNode(name, offer.group.name, offer.price.paid)), (*self.route, *hops))


def cheapest_purchase(
    fleet: Fleet,
    movers: Sequence[Mover],
    others: Sequence[str],
    least_priority: int,
    added: Sequence[Group],
    *,
    fussy: bool,
    limit: float,
) -> Purchase | None:
    """Buys the best value node by node, and stops wherever one last node for all the rest comes cheapest.

    It gives up at the limit on its price. It changes the layout, so call it in a trial.
    """
    layout, bought, best = fleet.layout, Purchase(), None
    offers, names = _worth_trying(fleet, movers, least_priority, added), fleet.new_names()
    while movers and bought.price < limit:
        name, groups = next(names), [*added, *(fleet.offers[node.group].group for node in bought.nodes)]
        if not all(fleet.can_add(offer.group, *groups) for offer in offers):
            offers = _worth_trying(fleet, movers, least_priority, groups)
        needed, best_value, choice = total(mover.successor.pod_class.requests for mover in movers), math.inf, None
        for hope, offer in _by_hope(offers, movers):
            may_finish = bought.price + offer.price.paid < limit and needed.fits_in(offer.host.free)
            if hope >= best_value and not may_finish:
                continue
            with layout.trial():
                layout.add(offer.host.named(name))
                hops, rest = fill(layout, name, movers, fussy=fussy)
            if hops and (value := offer.price.weighed / size_of(hop.mover.successor for hop in hops)) < best_value:
                best_value, choice = value, offer
            if may_finish and not rest:
                best = bought.plus(name, offer, hops)
                limit = best.price
        if choice is None:
            break
        layout.add(choice.host.named(name))
        hops, movers = fill(layout, name, movers, fussy=fussy)
        if any(mover.entangled for mover in movers):
            # The new node's pods may have made others welcome on earlier nodes.
            more, movers = pack(layout, [*others, *(node.name for node in bought.nodes), name], movers, fussy=fussy)
            hops += more
        bought = bought.plus(name, choice, hops)
    return bought if not movers and bought.price < limit else best


def _by_hope(offers: Sequence[Offer], movers: Sequence[Mover]) -> list[tuple[float, Offer]]:
    """Each with the value that it would give if only room counted. That is quick to work out, and seldom bettered."""
    sizes: dict[Resources, float] = {}
    runs = [(asked, len(list(run))) for asked, run in groupby(mover.successor.pod_class.requests for mover in movers)]
    for free in {offer.host.free for offer in offers}:
        left, sizes[free] = free, 0
        for asked, count in runs:
            if count := min(count, *(room // each for room, each in zip(left, asked, strict=True) if each)):
                left, sizes[free] = left.minus(asked.times(count)), sizes[free] + count * max(asked.size, SLOT_SIZE)
    hopes = ((offer.price.weighed / sizes[offer.host.free], offer) for offer in offers if sizes[offer.host.free])
    return sorted(hopes, key=lambda hope: hope[0])


def _worth_trying(fleet: Fleet, movers: Sequence[Mover], least_priority: int, added: Sequence[Group]) -> list[Offer]:
    """Of groups that these pods cannot tell apart, the cheapest that has room."""
    classes = list(dict.fromkeys(mover.successor.pod_class for mover in movers))
    choosy = [mover.pod for mover in movers if mover.entangled or mover.has_preferences]
    terms = {term for pod in choosy for term in (*pod.required.terms(), *pod.preferred.terms())}
    terms.update(*map(fleet.layout.census.terms_on, choosy))
    liked = {each.key for pod in choosy for _, selector in pod.preferred_nodes for each in selector}
    held = [keys.ZONE_LABEL] if any(mover.zones for mover in movers) else []
    labels = sorted({term.key for term in terms}.union(liked, held, [keys.ARCH_LABEL]) - {keys.HOSTNAME_LABEL})
    cheapest: dict[object, Offer] = {}
    for offer in sorted(fleet.offers.values(), key=lambda offer: offer.price.weighed):
        if offer.group.priority >= least_priority and fleet.can_add(offer.group, *added):
            host = offer.host
            verdicts = (*map(host.takes, classes), *map(host.gate.discouragements, classes))
            cheapest.setdefault((host.free, *host.extras.items(), *verdicts, *map(host.labels.get, labels)), offer)
    return list(cheapest.values())
