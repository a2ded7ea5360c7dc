"""The ConfigMap's text, and whether the one that is there will still do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.tiers import Tiers, exactly
from eks_spot.ranking.bands import Entry
from eks_spot.ranking.order import Order
from eks_spot.ranking.ranks import Rank
from eks_spot.ranking.standing import standing_tiers
from eks_spot.scheduling.demand import Demand

# A price counts as unchanged until it is this far from the one that was published, and so does the cost of a burst.
_JITTER = 0.02
# The text carries the prices that it rests on, so that a restart or a new leader rewrites nothing.
_PRICES = "# Dollars an hour, in order of name:"


def priorities_text(ranking: Iterable[Rank]) -> str:
    ranks = sorted(ranking, key=lambda rank: rank.name)
    patterns: dict[int, list[str]] = {}
    for rank in ranks:
        patterns.setdefault(rank.priority, []).append(rank.pattern or exactly(rank.name))
    # An empty text is invalid to the expander.
    text = Tiers(patterns or {0: [".*"]}).text()
    if any(rank.price for rank in ranks):
        text += " ".join([_PRICES, *(f"{rank.price or 0:.8g}" for rank in ranks)]) + "\n"
    return text


def text_to_publish(
    snapshot: Snapshot, demand: Demand, published: str | None, settings: Settings | None = None
) -> str | None:
    """None if the order has not really changed."""
    order = Order(snapshot, demand, settings or Settings())
    if published and _will_do(published, order):
        return None
    text = priorities_text(order.ranks())
    return None if _without_prices(text) == _without_prices(published or "") else text


def _without_prices(text: str) -> str:
    return text.partition(_PRICES)[0]


def _will_do(published: str, order: Order) -> bool:
    names = sorted(entry.name for band in order.bands for entry in band)
    if (priorities := _priorities_in(published, names)) is None:
        return False
    levels = ([priorities[entry.name] for entry in band if entry.room] for band in order.bands)
    if not _descend(levels):
        return False
    prices = _prices_in(published, names)
    for band in order.bands:
        tiers = standing_tiers(order.weighed([_steadied(entry, prices.get(entry.name, 0)) for entry in band]))
        # The groups that hold pending pods are judged below, by what would be bought.
        ignored = () if band[0].band.unpriced else order.takers
        idle = [[priorities[each.name] for each in tier if each.room and each.name not in ignored] for tier in tiers]
        if any(len(set(tier)) > 1 for tier in idle) or not _descend(idle):
            return False
    return all(
        turn.search.comes_within(
            best._replace(dollars=best.dollars * (1 + _JITTER)), turn.start, priorities, order.in_parts
        )
        for turn in order.turns
        if turn and turn.purchases and (best := turn.purchases[0].outcome)
    )


def _descend(levels: Iterable[Sequence[int]]) -> bool:
    return all(min(better) > max(worse) for better, worse in pairwise(filter(None, levels)))


def _steadied(entry: Entry, published: float) -> Entry:
    is_near = entry.price and abs(entry.price - published) <= _JITTER * published
    return replace(entry, price=published) if is_near else entry


def _priorities_in(published: str, names: Sequence[str]) -> Mapping[str, int] | None:
    """None unless it names exactly these groups, each once, and at priorities that can win."""
    try:
        tiers = Tiers.parse(published)
    except BadInput:
        return None
    found = [(pattern, priority) for priority, patterns in tiers.patterns.items() for pattern in patterns]
    named = {exactly(name): name for name in names}
    priorities = {named[pattern]: priority for pattern, priority in found if pattern in named and priority >= 0}
    return priorities if len(priorities) == len(found) == len(names) else None


def _prices_in(published: str, names: Sequence[str]) -> Mapping[str, float]:
    try:
        return dict(zip(names, map(float, published.partition(_PRICES)[2].split()), strict=True))
    except ValueError:
        return {}
