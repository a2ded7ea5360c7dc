"""A plan. Its text is cut to a few screens, and its JSON has everything."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from rich.console import Console

from eks_spot.model.prices import HOURS_A_MONTH
from eks_spot.planner import Blocker, Kept, Move, Outdated, Plan
from eks_spot.report.prose import a_month, counted, first_of, rounded, say, say_command, some_of
from eks_spot.report.tables import table

OUT_OF_TIME = "The time limit ran out. The plan is valid, but may not be the cheapest; raise --time-limit."

_MOST_MOVES = 12
_MOST_BLOCKERS = 10
_MOST_GIVEN_UP = 10
_MOST_OUTDATED = 10
_MOST_NAMES = 3
_WHY, _FIX = "    Why:   ", "    Fix:   "
_ENDS_IN_A_COMMAND = re.compile(r"(?P<words>.*: )?(?P<command>(?:kubectl|aws) .*)")


def plan_json(plan: Plan, notes: Sequence[str] = ()) -> dict[str, object]:
    return {
        "cost": rounded(plan.cost),
        "cost_after": rounded(plan.cost_after),
        "lower_bound": rounded(plan.lower_bound),
        "pods_moved": plan.pods_moved,
        "evictions": plan.evictions,
        "unpriced": plan.unpriced,
        "complete": plan.complete,
        "notes": list(notes),
        "moves": [move_json(move) for move in plan.moves],
        "kept": [kept_json(kept) for kept in plan.kept],
        "blockers": [blocker_json(blocker) for blocker in plan.blockers],
        "outdated": [outdated_json(each) for each in plan.outdated],
    }


def time_warnings(plan: Plan) -> list[str]:
    return [] if plan.complete else [OUT_OF_TIME]


def move_json(move: Move) -> dict[str, object]:
    return {
        "remove": list(move.remove),
        "launch": [{"name": new.name, "group": new.group, "price": rounded(new.price)} for new in move.launch],
        "pods": dict(move.pods),
        "saving": rounded(move.saving),
        "gives_up": [{"workload": each.workload, "preference": each.preference} for each in move.gives_up],
        "renews": move.renews or None,
    }


def outdated_json(outdated: Outdated) -> dict[str, object]:
    return {
        "node": outdated.node,
        "group": outdated.group,
        "why": outdated.why,
        "overdue": outdated.overdue,
        "kept": objection_json(outdated.kept) if outdated.kept else None,
    }


def kept_json(kept: Kept) -> dict[str, object]:
    return {"node": kept.node, **objection_json(kept), "waste": rounded(kept.waste)}


def objection_json(kept: Kept) -> dict[str, object]:
    return {"reason": kept.reason, "detail": kept.detail, "pod": kept.pod or None, "cause": kept.cause, "fix": kept.fix}


def blocker_json(blocker: Blocker) -> dict[str, object]:
    return {
        **objection_json(blocker.example),
        "cost_a_month": rounded(blocker.cost_a_month),
        "nodes": [hold.node for hold in blocker.holds],
    }


def print_plan(plan: Plan, console: Console, notes: Sequence[str] = ()) -> None:
    _print_totals(plan, console)
    for note in notes:
        say(console, note, "Note: ")
    _print_moves(plan.moves, console)
    _print_outdated(plan, console)
    _print_blockers(plan.blockers, console)


def cost_change(before: float, after: float) -> str:
    if not (saving := rounded(before - after)):
        return f"Cost: ${before:.4f} an hour, unchanged."
    share = f"{abs(saving) / before:.0%} or " if before else ""
    return (
        f"Cost: ${before:.4f} -> ${abs(after):.4f} an hour, "
        f"{share}${abs(saving) * HOURS_A_MONTH:,.0f} a month {'less' if saving > 0 else 'more'}."
    )


def _print_totals(plan: Plan, console: Console) -> None:
    if not plan.complete:
        say(console, OUT_OF_TIME)
    say(console, cost_change(plan.cost, plan.cost_after))
    if plan.unpriced:
        say(console, f"Not counted, for want of a price: {counted(plan.unpriced, 'node')}.")
    above = ""
    if 0 < rounded(plan.lower_bound) <= rounded(plan.cost_after):
        above = f" The plan ends {max(0, plan.cost_after / plan.lower_bound - 1):.1%} above it."
    say(console, f"Proven lower bound: ${plan.lower_bound:.4f} an hour.{above}")
    evictions = f", in {counted(plan.evictions, 'eviction')}" if plan.evictions != plan.pods_moved else ""
    say(console, f"Moves: {len(plan.moves):,}. Pods moved: {plan.pods_moved:,}{evictions}.")
    reasons = ", ".join(f"{count:,} {each}" for each, count in Counter(k.reason for k in plan.kept).most_common())
    say(console, f"Nodes kept: {len(plan.kept):,}{f' ({reasons})' if reasons else ''}.")


def _print_moves(moves: Sequence[Move], console: Console) -> None:
    if not moves:
        return
    numbered = list(enumerate(moves, 1))
    # The removals of empty nodes, each a move of its own, would crowd out the rest.
    runs = [list(run) for _, run in groupby(numbered, lambda each: 0 if _only_tidies(each[1]) else each[0])]
    console.print()
    headers = ["Move", "Remove", "Launch", "Pods", "Saves $/h"]
    console.print(table(headers, map(_row, runs[:_MOST_MOVES]), ["Move", "Pods", "Saves $/h"]))
    if rest := [move for run in runs[_MOST_MOVES:] for _, move in run]:
        removed, launched = sum(len(move.remove) for move in rest), sum(len(move.launch) for move in rest)
        done = f"{counted(removed, 'node')} removed, {launched:,} launched"
        saved = f"${sum(move.saving for move in rest):.4f} an hour saved"
        say(console, f"And {counted(len(rest), 'more move')}: {done}, {saved}. --json has them all.")
    if given_up := [(number, each.workload, each.preference) for number, move in numbered for each in move.gives_up]:
        console.print()
        console.print(table(["Move", "Workload", "Gives up"], given_up[:_MOST_GIVEN_UP], ["Move"]))
        if len(given_up) > _MOST_GIVEN_UP:
            say(console, f"And {len(given_up) - _MOST_GIVEN_UP:,} more. --json has them all.")


def _only_tidies(move: Move) -> bool:
    return not (move.pods or move.launch or move.renews)


def _row(run: Sequence[tuple[int, Move]]) -> tuple[object, ...]:
    (first, move), (last, _) = run[0], run[-1]
    return (
        f"{first} (roll)" if move.renews else first if first == last else f"{first}-{last}",
        _column([name for _, each in run for name in each.remove]),
        _column(move.launch_summary) or "-",
        len(move.pods),
        f"{sum(each.saving for _, each in run):.4f}",
    )


def _column(names: Sequence[str]) -> str:
    return "\n".join(first_of(names, _MOST_NAMES))


def _print_outdated(plan: Plan, console: Console) -> None:
    if not plan.outdated:
        return
    removed, overdue = {name for move in plan.moves for name in move.remove}, sum(o.overdue for o in plan.outdated)
    fates = defaultdict[tuple[str, str], list[str]](list)
    for each in plan.outdated:
        stays = f"stays ({each.kept.reason})" if each.kept else "stays"
        fates["replaced" if each.node in removed else stays, each.why].append(each.node)
    console.print()
    say(console, f"Outdated nodes: {len(plan.outdated):,}{f', {overdue:,} of them overdue' if overdue else ''}.")
    rows = [(_column(nodes), why, fate) for (fate, why), nodes in sorted(fates.items(), reverse=True)]
    console.print(table(["Nodes", "Outdated", "In this plan"], rows[:_MOST_OUTDATED], []))
    if len(rows) > _MOST_OUTDATED:
        say(console, f"And {counted(len(rows) - _MOST_OUTDATED, 'more row')}. --json has them all.")


def _print_blockers(blockers: Sequence[Blocker], console: Console) -> None:
    if not blockers:
        return
    console.print()
    say(console, f"Blockers, the dearest first. Their costs are estimates, {_cost_of(blockers)} in all.")
    for rank, blocker in enumerate(blockers[:_MOST_BLOCKERS], 1):
        example, nodes = blocker.example, [hold.node for hold in blocker.holds]
        console.print()
        say(console, f"{_cost_of([blocker])}, {example.reason}: {example.cause}", f"{rank:>2}. ")
        say(console, some_of(nodes, _MOST_NAMES), "    Keeps: ")
        print_why_and_fix(example, console, f"on {example.node}, " if len(nodes) > 1 else "")
    if rest := blockers[_MOST_BLOCKERS:]:
        console.print()
        say(console, f"And {counted(len(rest), 'more blocker')}, {_cost_of(rest)}. --json has them all.")


def print_why_and_fix(kept: Kept, console: Console, where: str = "") -> None:
    say(console, where + kept.detail, _WHY)
    found = _ENDS_IN_A_COMMAND.fullmatch(kept.fix)
    if not found or len(_FIX + kept.fix) <= console.width:
        say(console, kept.fix, _FIX)
        return
    # Wrapped as prose, its first line would paste as another command, such as one that edits every budget.
    say(console, found["words"] or "run:", _FIX)
    say_command(console, _words_of(found["command"]), len(_FIX) + 2)


def _words_of(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:  # a name in a snapshot that was made by hand may hold a quote
        return command.split()


def _cost_of(blockers: Sequence[Blocker]) -> str:
    return a_month(sum(hold.waste for blocker in blockers for hold in blocker.holds))
