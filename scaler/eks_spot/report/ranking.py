"""The groups in order."""

from collections.abc import Sequence

from rich.console import Console

from eks_spot.ranking import Rank
from eks_spot.report.prose import say
from eks_spot.report.tables import table


def ranking_json(ranking: Sequence[Rank]) -> dict[str, object]:
    groups = [
        {
            "name": rank.name,
            "priority": rank.priority,
            "reason": rank.reason,
            "price": rank.price and round(rank.price, 6),
        }
        for rank in ranking
    ]
    return {"groups": groups}


def print_ranking(ranking: Sequence[Rank], console: Console) -> None:
    if not ranking:
        console.print("There are no groups to rank.")
        return
    rows = ((rank.priority, rank.name, rank.reason) for rank in ranking)
    console.print(table(["Priority", "Group", "Because"], rows, numbers=["Priority"]))
    console.print()
    say(console, "The autoscaler grows the first group that holds a pending pod. In a tie, it takes the least waste.")
    if all(rank.price is None for rank in ranking):
        say(console, "No group has both template tags and a price, so this is the static order.")
