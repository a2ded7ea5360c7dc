"""Fits a trace, groups and prices together, and says what had to give."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.catalog.pool_layout import DEFAULT_MAX_NODES
from eks_spot.conditions.default_groups import default_zones, general_pool, gpu_pool
from eks_spot.conditions.timeline import choose_start, rows_within, timeline
from eks_spot.files import time_text
from eks_spot.model import keys
from eks_spot.model.comparison import Policy
from eks_spot.model.durations import duration_text
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Group, Market
from eks_spot.model.prices import Prices
from eks_spot.model.resources import GIB, Resources
from eks_spot.model.trace import NODE_AGENTS, Conditions, TracePod, Trouble
from eks_spot.price_file import PriceHistory, PriceRow

_BRIEF_SECONDS = 600


class Assembled(NamedTuple):
    conditions: Conditions
    notes: Sequence[str]
    """What was assumed."""
    warnings: Sequence[str]
    """What was given and is left out, or looks like a slip."""


def assemble(
    trace: Sequence[TracePod],
    rows: Sequence[PriceRow],
    *,
    groups: Sequence[Group] | None = None,
    start: float | None = None,
    trouble: Trouble | None = None,
    seed: int = 0,
) -> Assembled:
    """With no groups, it takes the default pools."""
    seconds, trouble = max(pod.end for pod in trace), trouble or Trouble()
    start = choose_start(rows, seconds, start)
    within = rows_within(rows, start, start + seconds)
    opening = PriceHistory(within).advanced_to(start)
    notes, warnings = [], list[str]()
    if seconds < _BRIEF_SECONDS:
        warnings.append(f"The trace lasts only {seconds:g} seconds, too short to judge by; write its times in seconds.")
    if groups is None:
        groups = _default_groups(trace, opening)
        notes.append(_about_pools(groups))
    groups = _launchable(groups, opening, warnings)
    trace = _held(trace, groups, warnings)
    prices = timeline(within, groups)
    notes.append(
        f"The trace starts at {time_text(start)}, and the prices last change at {time_text(prices[-1][0])}."
        if len(prices) > 1
        else "The same prices hold throughout."
    )
    conditions = Conditions(trace=trace, groups=groups, start=start, prices=prices, trouble=trouble, seed=seed)
    _check_trouble(conditions, warnings)
    return Assembled(conditions, notes, warnings)


def priced_policies(conditions: Conditions, asked: Collection[Policy]) -> tuple[list[Policy], list[str]]:
    """Those asked for, or else all that the prices allow, and a warning if they fall short."""
    policies, prices = [each for each in Policy if each in asked or not asked], conditions.prices[0][1]
    unpriced = [group.name for group in conditions.groups if prices.on_demand.keys().isdisjoint(group.types)]
    if Policy.ON_DEMAND not in policies or not unpriced:
        return policies, []
    cause = f"--prices has no on-demand price for any type of {_some(unpriced)}"
    if asked:
        raise BadInput(f"--policy has on-demand, but {cause}; add those, or leave it out")
    return [each for each in policies if each is not Policy.ON_DEMAND], [f"The policy on-demand is left out: {cause}."]


def _default_groups(trace: Sequence[TracePod], prices: Prices) -> list[Group]:
    if not (zones := default_zones(prices)):
        raise BadInput("--prices has no spot price; add rows whose market is spot")
    on_gpus = [pod for pod in trace if pod.requests.gpus]
    return [
        *general_pool(zones, _enough_nodes([pod for pod in trace if not pod.requests.gpus])),
        *gpu_pool(
            (pod.requests.plus(NODE_AGENTS) for pod in on_gpus),
            {name for name, zone in prices.spot if zone in zones},
            zones,
            _enough_nodes(on_gpus),
        ),
    ]


def _enough_nodes(pods: Sequence[TracePod]) -> int:
    """A node for each pod at the peak, and one more to replace it."""
    changes = sorted(change for pod in pods for change in ((pod.start, 1), (pod.end, -1)))
    return max(DEFAULT_MAX_NODES, 2 * max(accumulate(step for _, step in changes), default=0))


def _about_pools(groups: Sequence[Group]) -> str:
    limits = {group.pool: group.pool_limits.nodes for group in groups}
    zones = listed(sorted({group.zones[0] for group in groups}))
    text = f"The groups are the ready stack's general pool{' and a GPU pool' * (len(limits) > 1)}, in {zones}."
    lifted = [f"{most:,} for {pool}" for pool, most in limits.items() if most > DEFAULT_MAX_NODES]
    return f"{text} max_nodes is lifted from {DEFAULT_MAX_NODES} to {listed(lifted)}." if lifted else text


def _launchable(groups: Sequence[Group], prices: Prices, warnings: list[str]) -> list[Group]:
    """Each with the types that have a price. The rest are taken not to be offered, like those newer than the file."""
    usable, left_out = [], dict[str, list[str]]()
    for group in groups:
        if not (group.template and group.market and len(group.zones) == 1):
            left_out.setdefault("one market, one zone and template tags", []).append(group.name)
        elif types := tuple(name for name in group.types if prices.of_type(name, group.zones[0], group.market)):
            usable.append(replace(group, types=types))
        else:
            left_out.setdefault(f"{group.market} prices", []).append(group.name)
    reasons = [f"for want of {want}: {_some(names)}" for want, names in left_out.items()]
    if not any(group.market is Market.SPOT for group in usable):
        raise BadInput(
            f"no spot group can be replayed{''.join(f'; left out {each}' for each in reasons)}; "
            "give --groups that are spot, and --prices for their types and zones"
        )
    warnings += [f"Groups left out {reason}." for reason in reasons]
    return usable


def _held(trace: Sequence[TracePod], groups: Sequence[Group], warnings: list[str]) -> list[TracePod]:
    """A pod that no group holds would be Pending for ever, under every policy."""
    too_large = {each for each in {pod.requests for pod in trace} if not any(_holds(group, each) for group in groups)}
    if not (homeless := [pod for pod in trace if pod.requests in too_large]):
        return list(trace)
    requests = homeless[0].requests
    gpus = f" and {requests.gpus} GPU{'s' * (requests.gpus > 1)}" if requests.gpus else ""
    example = f"{homeless[0].workload!r} asks for {requests.cpu / 1000:g} CPUs, {requests.memory / GIB:.4g} GiB{gpus}"
    remedy = "give --groups with larger nodes, and --prices for their types"
    if len(homeless) == len(trace):
        raise BadInput(f"no group can hold any pod of the trace: {example}; {remedy}")
    warnings.append(f"No group can hold {len(homeless):,} of the pods, which are left out: {example}; {remedy}.")
    return [pod for pod in trace if pod.requests not in too_large]


def _holds(group: Group, requests: Resources) -> bool:
    assert group.template
    hard = {taint.key for taint in group.template.taints if taint.effect != "PreferNoSchedule"}
    tolerated = {keys.GPU} if requests.gpus else set()
    return group.max_size > 0 and hard <= tolerated and requests.plus(NODE_AGENTS).fits_in(group.template.allocatable)


def _check_trouble(conditions: Conditions, warnings: list[str]) -> None:
    zones, given = sorted({group.zones[0] for group in conditions.groups}), conditions.trouble.availability
    if unused := [zone for zone in given if zone not in zones]:
        remedy = f"write ZONE=FILE with {listed(zones, 'or')}"
        if len(unused) == len(given):
            raise BadInput(f"--availability is for {listed(unused)}, where there is no group; {remedy}")
        warnings.append(f"--availability for {listed(unused)} has no effect, as no group is there; {remedy}.")
    if (at := conditions.trouble.at_seconds) is not None and at >= conditions.seconds:
        raise BadInput(
            f"--at is {duration_text(at)}; give a time before the trace ends, at {duration_text(conditions.seconds)}"
        )


def _some(names: Sequence[str]) -> str:
    return listed(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} more"])
