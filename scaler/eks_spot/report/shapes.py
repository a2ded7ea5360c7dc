"""A choice of shapes."""

import textwrap
from collections import defaultdict

from rich.console import Console

from eks_spot.catalog.choice import Choice
from eks_spot.report.tables import table


def shapes_json(choice: Choice) -> dict[str, object]:
    return {
        "shapes": [
            {
                "name": shape.name,
                "types": shape.type_names,
                "allocatable": {
                    name: int(amount) if amount.isdigit() else amount
                    for name, amount in shape.allocatable().quantities().items()
                },
            }
            for shape in choice.shapes
        ],
        "excluded": [{"type": each.type, "reason": each.reason} for each in choice.excluded],
    }


def print_shapes(choice: Choice, console: Console) -> None:
    for shape in choice.shapes:
        offered = ", ".join(f"{name} {amount}" for name, amount in shape.allocatable().quantities().items())
        console.print(f"{shape.name}: {offered}", style="bold")
        console.print(textwrap.indent(textwrap.fill(" ".join(shape.type_names), console.width - 2), "  "), end="\n\n")
    by_reason = defaultdict(list)
    for each in choice.excluded:
        by_reason[each.reason].append(each.type)
    if by_reason:
        console.print(table(["Left out", "Because"], ((" ".join(names), why) for why, names in by_reason.items())))
