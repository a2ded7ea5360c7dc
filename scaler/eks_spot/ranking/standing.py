"""The order within a band for pods that have yet to come. The autoscaler may buy for them before we have seen them."""

from collections.abc import Sequence

from eks_spot.model.resources import Resources
from eks_spot.ranking.bands import Entry

_TIE = 0.005
# Priorities ignore quantity, so the best unit price could buy 16 vCPUs for one small pod. Shapes this close in unit
# price tie, and the least-waste expander picks the size.
_TIE_BETWEEN_SHAPES = 0.25
# Shares of a larger node's price. Below the first, a smaller node ties with it whatever its unit price. Below the
# second, the larger never outranks it in their zone, or a small pod that is bound to the zone would buy the larger.
_CHEAPER = 0.8
_FAR_CHEAPER = 1 / 3


def standing_tiers(band: Sequence[Entry]) -> list[list[Entry]]:
    if band[0].band.unpriced:
        return [list(band)]
    tiers: list[list[Entry]] = []
    # One that cannot grow would keep its twin in another zone out of a tie.
    rest = sorted((entry for entry in band if entry.room), key=_cost)
    while rest:
        tiers.append(_first_of_gpus(rest) if rest[0].shape.gpus else _first_tier(rest))
        rest = _without(rest, tiers[-1])
    return [*tiers, [entry for entry in band if not entry.room]]


def standing_reason(entry: Entry) -> str:
    if entry.price is None:
        return f"{entry.group.market or 'unknown market'}, " + ("no price" if entry.group.template else "no template")
    price, gpus = f"${entry.price:.4f} an hour", entry.shape.gpus
    if not entry.room:
        return entry.group.halted or f"at its maximum size of {entry.group.max_size}"
    if gpus:
        return f"{price} for {gpus} GPU{'s' * (gpus > 1)}"
    return f"{price}, or ${entry.price / max(entry.size, 0.001):.4f} for a vCPU's worth"


def _cost(entry: Entry) -> tuple[int, float]:
    """A GPU pod takes its GPU whole, so more vCPUs beside it make no bargain."""
    return entry.shape.gpus, entry.weighed if entry.shape.gpus else entry.unit_price


def _first_of_gpus(entries: Sequence[Entry]) -> list[Entry]:
    gpus, price = _cost(entries[0])
    return [entry for entry in entries if _cost(entry) <= (gpus, price * (1 + _TIE))]


def _first_tier(entries: Sequence[Entry]) -> list[Entry]:
    tier, least = list[Entry](), dict[tuple[str, Resources], float]()
    near = entries[0].unit_price * (1 + _TIE_BETWEEN_SHAPES)
    for entry in entries:
        if entry.unit_price <= least.setdefault((entry.group.kin, entry.shape), entry.unit_price) * (1 + _TIE):
            larger = [other for other in tier if other.size > entry.size]
            if entry.unit_price <= near or (larger and all(_undercuts(entry, other, _CHEAPER) for other in larger)):
                tier.append(entry)
    present = {(entry.group.kin, entry.group.zones, entry.shape) for entry in tier}
    others = [entry for entry in entries if (entry.group.kin, entry.group.zones, entry.shape) not in present]
    while held := [entry for entry in tier if any(_comes_first_in_zone(other, entry) for other in others)]:
        if len(held) == len(tier):
            return [min(tier, key=lambda entry: entry.size)]
        tier, others = _without(tier, held), others + held
    return tier


def _comes_first_in_zone(entry: Entry, other: Entry) -> bool:
    alike = entry.group.zones == other.group.zones and entry.size < other.size
    return alike and entry.group.kin == other.group.kin and _undercuts(entry, other, _FAR_CHEAPER)


def _undercuts(entry: Entry, other: Entry, share: float) -> bool:
    return entry.group.market is other.group.market and entry.weighed < other.weighed * share


def _without(entries: Sequence[Entry], some: Sequence[Entry]) -> list[Entry]:
    names = {entry.name for entry in some}
    return [entry for entry in entries if entry.name not in names]
