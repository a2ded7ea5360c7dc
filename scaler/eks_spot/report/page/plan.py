"""A plan's page."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from eks_spot.files import time_text
from eks_spot.model.errors import listed
from eks_spot.model.prices import HOURS_A_MONTH
from eks_spot.model.settings import Preset
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner import Plan
from eks_spot.report.page import charts
from eks_spot.report.page.blockers import blockers_section
from eks_spot.report.page.document import Chart, Page, Section, Table, Tile
from eks_spot.report.page.fills import fills_after, fills_now, fills_section
from eks_spot.report.plan import OUT_OF_TIME
from eks_spot.report.prose import counted, rounded

_MILDEST_FIRST = (Preset.CALM, Preset.BALANCED, Preset.EAGER)


def plan_page(
    name: str, snapshot: Snapshot, chosen: Preset, plans: Mapping[Preset, Plan], notes: Sequence[str] = ()
) -> str:
    """`plans` has the chosen preset's, and any others that there was time for."""
    plan, plans = plans[chosen], {preset: plans[preset] for preset in _MILDEST_FIRST if preset in plans}
    before, after = fills_now(snapshot), fills_after(snapshot, plan)
    unpriced = f"Not counted, for want of a price: {counted(plan.unpriced, 'node')}."
    return Page(
        kind="Plan",
        name=name,
        lead=f"The preset {chosen}, on the cluster as it was at {time_text(snapshot.now)}. Nothing has been changed.",
        warnings=[*[OUT_OF_TIME] * (not plan.complete), *[unpriced] * bool(plan.unpriced), *notes],
        tiles=_tiles(plan, len(before), len(after)),
        sections=[
            _move_by_move(plans, chosen, len(before)),
            _side_by_side(plans, chosen, len(before)),
            fills_section("", [("Before", before), ("After", after)]),
            blockers_section(
                f"The plan keeps {len(plan.kept):,} of the {counted(len(before), 'node')}.", plan.blockers
            ),
        ],
    ).html()


def _tiles(plan: Plan, before: int, after: int) -> list[Tile]:
    saving = rounded(plan.cost - plan.cost_after)
    return [
        Tile(
            "The plan costs more" if saving < 0 else "The plan saves",
            f"{abs(saving) / plan.cost if plan.cost else 0:.0%}",
            f"${abs(saving) * HOURS_A_MONTH:,.0f} a month",
        ),
        Tile(
            "Cost an hour after",
            _dollars(plan.cost_after),
            f"from {_dollars(plan.cost)}; bound {_dollars(plan.lower_bound)}",
        ),
        Tile("Nodes after", f"{after:,}", f"from {before:,}, in {counted(len(plan.moves), 'move')}"),
        Tile("Pods moved", f"{plan.pods_moved:,}", f"in {counted(plan.evictions, 'eviction')}"),
    ]


def _move_by_move(plans: Mapping[Preset, Plan], chosen: Preset, nodes: int) -> Section:
    costs, counts = [], []
    for preset, plan in plans.items():
        moves = range(len(plan.moves) + 1)
        cost = accumulate((-move.saving for move in plan.moves), initial=plan.cost)
        costs.append(charts.Line(preset, moves, list(cost)))
        counts.append(charts.Line(preset, moves, _node_counts(plan, nodes)))
    every = range(max(2, *(len(line.x) for line in costs)))
    costs.append(charts.Line(charts.BOUND, every, [plans[chosen].lower_bound] * len(every)))
    return Section(
        "Move by move",
        "Each move follows from the one before. No fleet of these groups could cost less than the lower bound.",
        [
            Chart("cost", "Cost", charts.lines(costs, chosen, "Moves", dollars=True, steps=True), "in dollars an hour"),
            Chart("nodes", "Nodes", charts.lines(counts, chosen, "Moves", dollars=False, steps=True)),
        ],
        legend=[(line.name, charts.COLOURS[line.name]) for line in costs],
        toggles=True,
    )


def _side_by_side(plans: Mapping[Preset, Plan], chosen: Preset, nodes: int) -> Section:
    bound = plans[chosen].lower_bound
    costs = {"now": plans[chosen].cost, **{str(p): plan.cost_after for p, plan in plans.items()}, charts.BOUND: bound}
    dollars = [charts.Bar(name, cost, _dollars(cost), charts.COLOURS[name]) for name, cost in costs.items()]
    counts = {"now": 0, **{str(preset): plan.evictions for preset, plan in plans.items()}}
    evictions = [charts.Bar(name, count, f"{count:,}", charts.COLOURS[name]) for name, count in counts.items()]
    rows = [
        (
            preset if plan.complete else f"{preset} (cut short)",
            f"{abs(plan.cost_after):,.4f}",
            f"{plan.cost_after / bound:.2f}" if rounded(bound) else "-",
            f"{rounded(plan.cost - plan.cost_after) * HOURS_A_MONTH:,.0f}",
            *(f"{count:,}" for count in (_node_counts(plan, nodes)[-1], len(plan.moves), plan.evictions)),
        )
        for preset, plan in plans.items()
    ]
    late = [preset for preset in _MILDEST_FIRST if preset not in plans or not plans[preset].complete]
    return Section(
        "The presets side by side",
        "What each would leave, and what it would disturb on the way.",
        [
            Chart("dollars", "Cost after", charts.bars(dollars), "in dollars an hour"),
            Chart("evictions", "Evictions", charts.bars(evictions)),
        ],
        table=Table(("Preset", "$ an hour", "Times bound", "Saves $ a month", "Nodes", "Moves", "Evictions"), rows),
        footnote=f"The time ran out for {listed(late)}; raise --time-limit." if late else "",
    )


def _node_counts(plan: Plan, nodes: int) -> list[int]:
    return list(accumulate((len(move.launch) - len(move.remove) for move in plan.moves), initial=nodes))


def _dollars(amount: float) -> str:
    return f"${abs(amount):,.{2 if amount >= 1 else 3}f}"
