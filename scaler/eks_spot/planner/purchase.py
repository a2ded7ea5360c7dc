"""The new nodes to buy for a set of pods."""

from collections.abc import Sequence

from eks_spot.model.cluster import Pod
from eks_spot.planner.fleet import Fleet, Offer
from eks_spot.scheduling.packing import fill, size_of


def cheapest_purchase(fleet: Fleet, pods: Sequence[Pod], least_priority: int) -> list[Offer] | None:
    """Buys the best value node by node, and stops wherever one last node for all the rest comes cheapest."""
    if not pods:
        return []
    offers = _worth_trying(fleet, pods, least_priority)
    bought: list[Offer] = []
    purchases = []
    while pods:
        groups = [offer.group for offer in bought]
        options = [(offer, *fill(offer.host, pods)) for offer in offers if fleet.can_add(offer.group, groups)]
        if not (options := [option for option in options if option[1]]):
            break
        purchases += [[*bought, offer] for offer, _, rest in options if not rest]
        offer, _, pods = min(options, key=lambda option: option[0].price / size_of(option[1]))
        bought.append(offer)
    return min(purchases, key=lambda purchase: sum(offer.price for offer in purchase), default=None)


def _worth_trying(fleet: Fleet, pods: Sequence[Pod], least_priority: int) -> list[Offer]:
    """Of groups that these pods cannot tell apart, the cheapest that has room."""
    classes = list(dict.fromkeys(pod.pod_class for pod in pods))
    cheapest: dict[object, Offer] = {}
    for offer in sorted(fleet.offers.values(), key=lambda offer: offer.price):
        if offer.group.priority >= least_priority and fleet.can_add(offer.group, ()):
            cheapest.setdefault((offer.host.free, *map(offer.host.gate.admits, classes)), offer)
    return list(cheapest.values())
