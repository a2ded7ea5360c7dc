"""Whether a move's saving is worth its evictions, its risk, and running old and new nodes side by side."""

from collections.abc import Iterable
from typing import NamedTuple

from eks_spot.model.durations import duration_text
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot

NOTHING = 1e-6
"""A millionth of a dollar is below any real price step, and above the noise of summing floats."""
_BOOT_SECONDS, _EVICTION_SECONDS = 180, 5
# Times the going rate of the average pod. An eviction that saves more is never spared.
_SPARING_RATE = 1.5
_OF_SAVING = 0.5
# To halve a fleet's cost is always worth repacking it.
_MOST_OF_FLEET = 0.5


class Price(NamedTuple):
    """Dollars an hour."""

    paid: float = 0.0
    weighed: float = 0.0
    """With the premiums for the risk of interruption."""

    def minus(self, other: "Price") -> "Price":
        return Price(self.paid - other.paid, self.weighed - other.weighed)


def summed(prices: Iterable[Price]) -> Price:
    return Price(*map(sum, zip(*prices, strict=True)))


class Bill(NamedTuple):
    before: Price
    after: Price
    evictions: int

    @property
    def saving(self) -> Price:
        return self.before.minus(self.after)


def shortfall(bill: Bill, snapshot: Snapshot, settings: Settings) -> str:
    """The bound that a move misses, if any. It must meet each at the prices paid, and at the weighed ones."""
    saving = min(bill.saving) + NOTHING / 1000
    if saving < NOTHING:
        return "a move must save something"
    if saving < settings.min_saving_usd_per_hour:
        return f"min_saving_usd_per_hour is ${settings.min_saving_usd_per_hour:g}"
    if saving < settings.min_saving_share * bill.before.paid:
        return f"min_saving_share is {settings.min_saving_share:.0%}"
    if saving < (least := settings.min_saving_per_pod_usd_per_hour * bill.evictions):
        return f"min_saving_per_pod_usd_per_hour asks ${least:.4f} for {bill.evictions} evictions"
    overlap: float = _BOOT_SECONDS + _EVICTION_SECONDS * bill.evictions
    overlap += settings.load_balancer_wait_seconds if snapshot.cluster.has_load_balancers else 0
    if 0 < settings.payback_seconds < (payback := bill.after.paid * overlap / saving):
        taken, allowed = duration_text(round(payback)), duration_text(settings.payback_seconds)
        return f"the overlap of old and new nodes would take {taken} to pay back, and payback_seconds is {allowed}"
    return ""


def still_pays(before: float, after: float, snapshot: Snapshot, settings: Settings) -> bool:
    """At the prices of what really came. It asks no more than planning did."""
    return not shortfall(Bill(Price(before, before), Price(after, after), 0), snapshot, settings)


def toll(price: Price, evictions: int, settings: Settings) -> float:
    """What one node must add to a move's saving, so that no good node is taken along on the strength of a bad one."""
    to_pay_back = _BOOT_SECONDS / (_BOOT_SECONDS + settings.payback_seconds) if settings.payback_seconds else 0
    share = max(settings.min_saving_share, to_pay_back)
    return max(0, share * price.paid / 2, settings.min_saving_per_pod_usd_per_hour * evictions - 2 * NOTHING)


def sparing_toll(value: float, evictions: int, mean_rate: float) -> float:
    """Likewise where evictions are spared. It follows the going rates, so it suits pods of any size and price."""
    return min(_SPARING_RATE * mean_rate * evictions, value)


def least_share_of_fleet(settings: Settings) -> float:
    """A plan that would save less of the fleet's cost spares the evictions of every node."""
    return min(settings.min_saving_share, _MOST_OF_FLEET)


def forgone_share(settings: Settings) -> float:
    """Of its saving, what a larger plan may give up to spare evictions."""
    return _OF_SAVING * settings.min_saving_share
