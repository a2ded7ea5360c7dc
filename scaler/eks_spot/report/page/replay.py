"""A replay's page."""

from collections.abc import Mapping, Sequence

from eks_spot import planner
from eks_spot.model.comparison import Comparison, Policy, Sample
from eks_spot.report.comparison import (
    HEADERS,
    about_conditions,
    outcome_rows,
    ratio_to_bound,
    scaler_savings,
    spot_discount,
)
from eks_spot.report.page import charts
from eks_spot.report.page.blockers import blockers_section
from eks_spot.report.page.document import Chart, Page, Section, Table, Tile
from eks_spot.report.page.fills import fills_now, fills_section

# The page is about the first of these that was replayed, and sets it against the first of the baselines.
_HEADLINES = (Policy.BALANCED, Policy.EAGER, Policy.CALM, Policy.RANKED, Policy.AUTOSCALER, Policy.ON_DEMAND)
_BASELINES = (Policy.AUTOSCALER, Policy.ON_DEMAND, Policy.RANKED)


def replay_page(name: str, comparison: Comparison, notes: Sequence[str], warnings: Sequence[str]) -> str:
    outcomes = comparison.outcomes
    headline = next(policy for policy in _HEADLINES if policy in outcomes)
    baselines = [policy for policy in _BASELINES if policy in outcomes and policy is not headline]
    last = [(policy, outcomes[policy].last.as_paid(outcomes[policy].settings)) for policy in (*baselines[:1], headline)]
    plan = planner.plan(outcomes[headline].last, outcomes[headline].settings)
    return Page(
        kind="Replay",
        name=name,
        lead=" ".join([*about_conditions(comparison.conditions), *notes]),
        warnings=warnings,
        tiles=_tiles(comparison, headline),
        sections=[
            _over_time(comparison, headline),
            _side_by_side(comparison),
            fills_section("As the trace ends.", [(policy, fills_now(snapshot)) for policy, snapshot in last]),
            blockers_section(f"By a plan for the cluster that {headline} ends with.", plan.blockers),
        ],
    ).html()


def _tiles(comparison: Comparison, headline: Policy) -> list[Tile]:
    outcome, tiles = comparison.outcomes[headline], []
    if saving := scaler_savings(comparison).get(headline):
        label, way = ("costs more", "above") if saving.dollars < 0 else ("saves", "below")
        detail = f"${abs(saving.dollars):,.2f} {way} autoscaler"
        tiles.append(Tile(f"The scaler {label}", f"{abs(saving.share):.1%}", detail))
    if discount := spot_discount(comparison):
        tiles.append(Tile("The spot discount", f"{discount.share:.1%}", "from on-demand to autoscaler"))
    ratio = ratio_to_bound(outcome, comparison)
    pod_days = comparison.conditions.pod_days
    daily = outcome.evictions / pod_days if pod_days else 0
    return [
        *tiles,
        Tile(f"Cost under {headline}", f"${outcome.dollars:,.2f}", f"{ratio:.2f} times the bound" if ratio else ""),
        Tile(f"Evictions under {headline}", f"{outcome.evictions:,}", f"{daily:.2f} a pod a day"),
    ]


def _over_time(comparison: Comparison, headline: Policy) -> Section:
    length = comparison.conditions.seconds
    unit, seconds = ("Days", 86_400) if length > 72 * 3600 else ("Hours", 3600) if length > 7200 else ("Minutes", 60)
    series: Mapping[str, Sequence[Sample]] = {
        **{str(policy): outcome.samples for policy, outcome in comparison.outcomes.items()},
        charts.BOUND: comparison.bound,
    }
    times = {name: [each.seconds / seconds for each in samples] for name, samples in series.items()}
    costs = [charts.Line(name, x, [each.usd_per_hour for each in series[name]]) for name, x in times.items()]
    nodes = [charts.Line(name, times[name], [each.nodes for each in series[name]]) for name in comparison.outcomes]
    return Section(
        "Over time",
        "No fleet of these groups could hold the pods of a moment for less than the lower bound.",
        [
            Chart("cost", "Cost", charts.lines(costs, headline, unit, dollars=True), "in dollars an hour"),
            Chart("nodes", "Nodes", charts.lines(nodes, headline, unit, dollars=False)),
        ],
        legend=[(name, charts.COLOURS[name]) for name in series],
        toggles=True,
    )


def _side_by_side(comparison: Comparison) -> Section:
    outcomes, savings = comparison.outcomes, scaler_savings(comparison)
    costs = {**{str(policy): each.dollars for policy, each in outcomes.items()}, charts.BOUND: comparison.bound_dollars}
    dollars = [charts.Bar(name, cost, f"${cost:,.2f}", charts.COLOURS[name]) for name, cost in costs.items()]
    evictions = [charts.Bar(p, e.evictions, f"{e.evictions:,}", charts.COLOURS[p]) for p, e in outcomes.items()]
    headers, rows = list(HEADERS), outcome_rows(comparison)
    if savings:
        added = (f"{-savings[policy].share:+z.1%}" if policy in savings else "" for policy in outcomes)
        headers.insert(2, "Against autoscaler")
        rows = [(*row[:2], share, *row[2:]) for row, share in zip(rows, added, strict=True)]
    return Section(
        "The policies side by side",
        "From on-demand to autoscaler is the spot discount, which needs no scaler. The scaler adds the rest.",
        [
            Chart("dollars", "Cost", charts.bars(dollars), "in all"),
            Chart("evictions", "Evictions", charts.bars(evictions)),
        ],
        table=Table(headers, rows),
    )
