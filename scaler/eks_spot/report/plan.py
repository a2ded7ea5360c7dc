"""A plan."""

from rich.console import Console

from eks_spot.model.prices import HOURS_A_MONTH
from eks_spot.planner import Plan
from eks_spot.report.tables import table


def plan_json(plan: Plan) -> dict[str, object]:
    return {
        "cost": _dollars(plan.cost),
        "cost_after": _dollars(plan.cost_after),
        "moves": [
            {
                "remove": list(move.remove),
                "launch": [{"name": new.name, "group": new.group, "price": _dollars(new.price)} for new in move.launch],
                "pods": dict(move.pods),
                "saving": _dollars(move.saving),
                "gives_up": [{"workload": each.workload, "preference": each.preference} for each in move.gives_up],
            }
            for move in plan.moves
        ],
        "kept": [{"node": kept.node, "reason": kept.reason, "detail": kept.detail} for kept in plan.kept],
    }


def print_plan(plan: Plan, console: Console) -> None:
    numbered = list(enumerate(plan.moves, 1))
    if plan.moves:
        rows = (
            (
                number,
                ", ".join(move.remove),
                "\n".join(move.launch_summary) or "-",
                len(move.pods),
                f"{move.saving:.4f}",
            )
            for number, move in numbered
        )
        console.print(table(["Move", "Remove", "Launch", "Pods", "Saves $/h"], rows, ["Move", "Pods", "Saves $/h"]), "")
    if given_up := [(number, each.workload, each.preference) for number, move in numbered for each in move.gives_up]:
        console.print(table(["Move", "Workload", "Gives up"], given_up, ["Move"]), "")
    if plan.kept:
        console.print(table(["Kept", "Reason", "Detail"], ((k.node, k.reason, k.detail) for k in plan.kept)), "")
    console.print(cost_change(plan.cost, plan.cost_after))
    if plan.unpriced:
        console.print(f"Not counted, for want of a price: {plan.unpriced} nodes.")
    evictions = sum(len(move.pods) for move in plan.moves)
    console.print(f"Moves: {len(plan.moves)}. Evictions: {evictions}. Nodes kept: {len(plan.kept)}.")


def cost_change(before: float, after: float) -> str:
    if not (saving := _dollars(before - after)):
        return f"Cost: ${before:.4f} an hour, unchanged."
    return (
        f"Cost: ${before:.4f} -> ${abs(after):.4f} an hour, "
        f"{saving / before:.0%} or ${saving * HOURS_A_MONTH:,.0f} a month less."
    )


def _dollars(amount: float) -> float:
    return round(amount, 6) + 0.0  # adding zero turns -0.0 into 0.0
