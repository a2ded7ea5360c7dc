"""The answer for one node or one pod."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import assert_never

from rich.console import Console

from eks_spot.model.errors import listed
from eks_spot.model.resources import GIB, RESOURCE_NAMES, Resources
from eks_spot.planner import Blocker, Kept, Move, NodeAnswer, NodeFacts, NodeFate, PodAnswer, PodFate, PodMove
from eks_spot.ranking.pending import Prospects
from eks_spot.report.pending import print_prospects, prospects_json
from eks_spot.report.plan import (
    OUT_OF_TIME,
    kept_json,
    move_json,
    objection_json,
    outdated_json,
    print_why_and_fix,
)
from eks_spot.report.prose import a_month, counted, rounded, say, some_of

_MOST_ARRIVALS = 5


def answer_json(
    answer: NodeAnswer | PodAnswer, complete: bool, prospects: Prospects | None = None
) -> dict[str, object]:
    return {
        **(_pod_json(answer) if isinstance(answer, PodAnswer) else _node_json(answer)),
        **(prospects_json(prospects) if prospects else {}),
        "complete": complete,
    }


def print_answer(
    answer: NodeAnswer | PodAnswer, complete: bool, console: Console, prospects: Prospects | None = None
) -> None:
    if not complete:
        say(console, OUT_OF_TIME)
    if isinstance(answer, PodAnswer):
        _print_pod(answer, console)
    else:
        _print_node(answer, console)
    if prospects:
        print_prospects(prospects, console)


def _node_json(answer: NodeAnswer) -> dict[str, object]:
    facts, group = answer.facts, answer.facts.group
    return {
        "node": facts.name,
        "instance_id": facts.instance_id or None,
        "group": group.name if group else None,
        "market": group.market if group else None,
        "type": facts.type or None,
        "zone": facts.zone or None,
        "price": None if facts.price is None else rounded(facts.price),
        "allocatable": _amounts(facts.allocatable),
        "requested": _amounts(facts.requested),
        "fate": answer.fate,
        "launched_in": answer.launched_in,
        "removed_in": answer.removed_in,
        "move": move_json(answer.removal) if answer.removal else None,
        "departures": answer.departures,
        "arrivals": answer.arrivals,
        "outdated": outdated_json(answer.outdated) if answer.outdated else None,
        "kept": kept_json(answer.kept) if answer.kept else None,
        "blockers": [
            {**objection_json(hold), "cost_a_month": rounded(Blocker((hold,)).cost_a_month)} for hold in answer.blockers
        ],
    }


def _amounts(resources: Resources) -> dict[str, int]:
    return dict(zip(RESOURCE_NAMES, resources, strict=True))


def _pod_json(answer: PodAnswer) -> dict[str, object]:
    return {
        "pod": answer.pod.key,
        "node": answer.pod.node or None,
        "workload": answer.workload or None,
        "fate": answer.fate,
        "moves": [
            {
                "move": each.number,
                "from": each.source,
                "to": each.destination,
                "by_surge": each.by_surge,
                "gives_up": list(each.gives_up),
            }
            for each in answer.moves
        ],
        "blockers": [objection_json(each) for each in answer.blockers],
        "its_node": _node_json(answer.node) if answer.node else None,
    }


def _print_node(answer: NodeAnswer, console: Console) -> None:
    _print_facts(answer.facts, console)
    console.print()
    if outdated := answer.outdated:
        off = "" if outdated.wanted else " It is not replaced for that, as replace_outdated is false."
        say(console, f"It is outdated{' and overdue' if outdated.overdue else ''}: {outdated.why}.{off}")
    if answer.launched_in:
        say(console, f"It is launched in move {answer.launched_in}.")
    for number, pods in _by_value(answer.arrivals).items():
        say(console, f"Move {number} brings it {counted(len(pods), 'pod')}: {some_of(pods, _MOST_ARRIVALS)}.")
    if answer.removal:
        _print_removal(answer, answer.removal, console)
    elif answer.fate is NodeFate.NO_GROUP:
        say(
            console,
            "It is in no Auto Scaling group of the autoscaler's, so it is never removed and counts for no cost.",
        )
    elif answer.kept:
        _print_kept(answer.kept, answer.blockers, console)


def _print_facts(facts: NodeFacts, console: Console) -> None:
    group, price = facts.group, facts.price
    of_group = [group.name, group.market, group.pool and f"pool {group.pool}"] if group else []
    lines = {
        "Node": facts.name + (f" ({facts.instance_id})" if facts.instance_id else ""),
        "Group": ", ".join(filter(None, of_group)) or "none",
        "Type": facts.type or (f"one of {some_of(group.types, 3)}" if group and group.types else "unknown"),
        "Zone": facts.zone or "unknown",
        "Price": "unknown" if price is None else f"${price:.4f} an hour, {a_month(price)}",
        "Requested": _fullness(facts.requested, facts.allocatable),
    }
    _print_fields(lines, console)


def _fullness(requested: Resources, allocatable: Resources) -> str:
    units = (("CPUs", 1000), ("GiB", GIB), ("GiB of disk", GIB), ("GPUs", 1), ("pods", 1))
    return ", ".join(
        f"{round(part / size, 2):g} of {round(whole / size, 2):g} {unit} ({part / whole:.0%})"
        for (unit, size), part, whole in zip(units, requested, allocatable, strict=True)
        if whole and (part or unit != "GiB of disk")
    )


def _print_fields(fields: Mapping[str, str], console: Console) -> None:
    for name, text in fields.items():
        say(console, text or "unknown", f"{name:<11}")


def _print_removal(answer: NodeAnswer, move: Move, console: Console) -> None:
    others = [name for name in move.remove if name != answer.facts.name]
    say(console, f"It is removed in move {answer.removed_in}{f', with {listed(others)}' if others else ''}.")
    launched = [f"{new.name} ({new.group}, ${new.price:.4f} an hour)" for new in move.launch]
    launches = f"launches {listed(launched)}" if launched else "launches nothing"
    saves = f"It saves ${move.saving:.4f} an hour, {a_month(move.saving)}."
    aim = "It replaces outdated nodes, and need save nothing." if move.renews else saves
    say(console, f"The move {launches}. {aim}")
    if not answer.departures:
        say(console, "It has no pod to move.")
    for home, pods in _by_value(answer.departures).items():
        console.print()
        say(console, f"To {home}:")
        say(console, ", ".join(pods), "    ")


def _print_kept(kept: Kept, blockers: Sequence[Kept], console: Console) -> None:
    if not blockers:
        say(console, f"It is kept, and nothing blocks it ({kept.reason}): {kept.detail}.")
        return
    together = " It can go only once all are fixed." if len(blockers) > 1 else ""
    cost = f"at an estimated cost of {a_month(kept.waste)}"
    say(console, f"It is kept by {counted(len(blockers), 'blocker')}, {cost}.{together}")
    _print_holds(blockers, console)


def _print_holds(holds: Sequence[Kept], console: Console, *, with_cost: bool = True) -> None:
    for rank, hold in enumerate(holds, 1):
        cost = f"{a_month(hold.waste)}, " if with_cost else ""
        console.print()
        say(console, f"{cost}{hold.reason}: {hold.cause}", f"{rank:>2}. ")
        print_why_and_fix(hold, console)


def _print_pod(answer: PodAnswer, console: Console) -> None:
    pod, node = answer.pod, answer.node
    _print_fields({"Pod": pod.key, "Node": pod.node or "none", "Workload": answer.workload or "none"}, console)
    console.print()
    match answer.fate:
        case PodFate.MOVED:
            for each in answer.moves:
                say(console, _pod_move(each))
        case PodFate.BLOCKS:
            _print_blocking(answer, console)
        case PodFate.PENDING:
            say(console, "It is Pending.")
        case PodFate.LEAVING:
            state = "terminating" if pod.terminating else "released from its ReplicaSet, and has a successor"
            say(console, f"It is {state}, so it needs no new home.")
        case PodFate.GOES_WITH_NODE:
            whose = "a DaemonSet's" if pod.owner and pod.owner.kind == "DaemonSet" else "a static"
            end = f"is removed in move {node.removed_in}" if node and node.removal else "stays"
            say(console, f"It is {whose} pod, and is never evicted. It goes with its node, which {end}.")
        case PodFate.STAYS:
            _print_staying(node, console)
        case _:
            assert_never(answer.fate)


def _pod_move(move: PodMove) -> str:
    new = f", a new node of {move.new_in_group}" if move.new_in_group else ""
    how = "by surge: its successor is ready before it is evicted" if move.by_surge else "by eviction"
    given_up = f" Its workload gives up {listed(move.gives_up)}." if move.gives_up else ""
    return f"It is moved in move {move.number}, from {move.source} to {move.destination}{new}, {how}.{given_up}"


def _print_blocking(answer: PodAnswer, console: Console) -> None:
    node = answer.node
    waste = f", at an estimated cost of {a_month(node.kept.waste)} for the node" if node and node.kept else ""
    say(console, f"It stays, and keeps its node{waste}.")
    _print_holds(answer.blockers, console, with_cost=False)
    own = {(each.reason, each.cause) for each in answer.blockers}
    if node and (others := [each for each in node.blockers if (each.reason, each.cause) not in own]):
        console.print()
        say(console, f"That alone would not free the node, which has {counted(len(others), 'other blocker')}.")
        _print_holds(others, console)


def _print_staying(node: NodeAnswer | None, console: Console) -> None:
    if node is None:
        say(console, "It stays: its node is not in the cluster.")
    elif node.kept is None:
        say(console, "It stays: its node is in no Auto Scaling group of the autoscaler's, and is never removed.")
    elif node.blockers:
        say(console, f"It stays because its node is kept, by {counted(len(node.blockers), 'blocker')}.")
        _print_holds(node.blockers, console)
    else:
        say(console, f"It stays, as no move of its node pays ({node.kept.reason}): {node.kept.detail}.")


def _by_value(values: Mapping[str, object]) -> dict[object, list[str]]:
    keys = defaultdict(list)
    for key, value in values.items():
        keys[value].append(key)
    return keys
