"""The order within a band for pods that have yet to come. The autoscaler may buy for them before we have seen them."""

from collections.abc import Sequence

from eks_spot.ranking.bands import Entry

_TIE = 0.005
# Priorities ignore quantity, so the best unit price could buy 16 vCPUs for one small pod. Shapes this close in unit
# price tie, and the least-waste expander picks the size.
_TIE_BETWEEN_SHAPES = 0.25
# So does a node that costs less than this share of any in the tie, whatever its unit price.
_MUCH_CHEAPER = 0.5


def standing_tiers(band: Sequence[Entry]) -> list[list[Entry]]:
    if band[0].band.unpriced:
        return [list(band)]
    tiers: list[list[Entry]] = []
    # One that cannot grow would keep its twin in another zone out of a tie.
    for entry in sorted((entry for entry in band if entry.room), key=_cost):
        if tier := next((tier for tier in tiers if _ties_with(entry, tier)), None):
            tier.append(entry)
        else:
            tiers.append([entry])
    return [*tiers, [entry for entry in band if not entry.room]]


def standing_reason(entry: Entry) -> str:
    if entry.price is None:
        return f"{entry.group.market or 'unknown market'}, " + ("no price" if entry.group.template else "no template")
    price, gpus = f"${entry.price:.4f} an hour", entry.shape.gpus
    if not entry.room:
        return f"at its maximum size of {entry.group.max_size}"
    if gpus:
        return f"{price} for {gpus} GPU{'s' * (gpus > 1)}"
    return f"{price}, or ${entry.unit_price:.4f} for a vCPU's worth"


def _cost(entry: Entry) -> tuple[int, float]:
    """A GPU pod takes its GPU whole, so more vCPUs beside it make no bargain."""
    return entry.shape.gpus, (entry.price or 0) if entry.shape.gpus else entry.unit_price


def _ties_with(entry: Entry, tier: Sequence[Entry]) -> bool:
    (gpus, cost), (best_gpus, best) = _cost(entry), _cost(tier[0])
    if gpus:
        return gpus == best_gpus and cost <= best * (1 + _TIE)
    if twin := next((other for other in tier if other.shape == entry.shape), None):
        return cost <= twin.unit_price * (1 + _TIE)
    if cost <= best * (1 + _TIE_BETWEEN_SHAPES):
        return True
    cheapest = min(other.price or 0 for other in tier)
    return entry.group.market is tier[0].group.market and (entry.price or 0) < cheapest * _MUCH_CHEAPER
