"""The section on what keeps nodes."""

from collections.abc import Sequence

from eks_spot.planner import Blocker
from eks_spot.report.page import charts
from eks_spot.report.page.document import Chart, Item, Section
from eks_spot.report.prose import counted, some_of

_MOST_BLOCKERS = 10
_MOST_NAMES = 3
_COLOUR = "#d9694a"


def blockers_section(lead: str, blockers: Sequence[Blocker]) -> Section:
    title, shown, rest = "What stands in the way", blockers[:_MOST_BLOCKERS], blockers[_MOST_BLOCKERS:]
    if not blockers:
        return Section(
            title, f"{lead} There is no blocker: a node stays only where nothing cheaper would hold its pods."
        )
    bars = [
        charts.Bar(f"{rank}. {_name(each)}", each.cost_a_month, f"${each.cost_a_month:,.2f}", _COLOUR)
        for rank, each in enumerate(shown, 1)
        if round(each.cost_a_month, 2)
    ]
    return Section(
        title,
        f"{lead} The blockers' costs are estimates, {_cost(blockers)} in all.",
        [Chart("blockers", "Blockers by cost", charts.bars(bars, named_above=True), "in dollars a month")]
        if bars
        else [],
        items=[_item(each) for each in shown],
        footnote=f"And {counted(len(rest), 'more blocker')}, {_cost(rest)}." if rest else "",
    )


def _item(blocker: Blocker) -> Item:
    example, nodes = blocker.example, [hold.node for hold in blocker.holds]
    why = f"on {example.node}, {example.detail}" if len(nodes) > 1 else example.detail
    facts = [("Keeps", some_of(nodes, _MOST_NAMES)), ("Why", why), ("Fix", example.fix)]
    return Item(_name(blocker), _cost([blocker]), facts)


def _name(blocker: Blocker) -> str:
    return f"{blocker.example.reason}: {blocker.example.cause}"


def _cost(blockers: Sequence[Blocker]) -> str:
    return f"${sum(each.cost_a_month for each in blockers):,.2f} a month"
