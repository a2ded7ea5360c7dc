"""The answer for a pending pod."""

from collections.abc import Iterator

from rich.console import Console

from eks_spot.model import keys
from eks_spot.model.errors import listed
from eks_spot.ranking.pending import Choice, ChosenBy, Fit, Misfit, Outcome, Priorities, Prospects
from eks_spot.report.prose import counted, first_of, say, some_of
from eks_spot.report.tables import table

_MOST_NAMES = 3
_ASSUMED = (
    "This takes the autoscaler to run with --expander=priority,least-waste, "
    "no balancing of similar groups, and no limit of its own on the whole cluster."
)


def prospects_json(prospects: Prospects) -> dict[str, object]:
    choice = prospects.choice
    return {
        "outcome": prospects.outcome,
        "room": {"running": list(prospects.running), "booting": dict(prospects.booting)},
        "groups": [
            {
                "name": fit.group.name,
                "fits": not fit.misfits,
                "can_grow": not fit.obstacles,
                "priority": fit.priority,
                "reasons": [each._asdict() for each in (*fit.misfits, *fit.obstacles)],
                "doubt": fit.doubt or None,
            }
            for fit in prospects.fits
        ],
        "priorities": {"state": prospects.priorities, "fault": prospects.priorities_fault or None},
        "choice": _choice_json(choice) if choice else None,
        "doubts": list(prospects.doubts),
        "assumes": _ASSUMED,
    }


def print_prospects(prospects: Prospects, console: Console) -> None:
    for line in _verdict(prospects):
        say(console, line)
    for doubt in prospects.doubts:
        say(console, f"{doubt}.", "But: ")
    if options := [fit for fit in prospects.fits if fit.is_option]:
        console.print()
        numbers = ("Priority", "Size", "Maximum")
        console.print(table(("Groups that fit", "Market", *numbers), map(_row, options), numbers))
    refused: dict[Misfit, list[str]] = {}
    for fit in prospects.fits:
        for misfit in (*fit.misfits, *fit.obstacles):
            refused.setdefault(misfit, []).append(fit.group.name)
    if refused:
        console.print()
        say(console, "The other groups:" if options else "The groups:")
    for misfit, names in refused.items():
        say(console, f"{misfit.reason}: {misfit.detail}", "  ")
        say(console, ", ".join(names), "      ")
    if prospects.choice:
        console.print()
        say(console, _ASSUMED)


def _choice_json(choice: Choice) -> dict[str, object]:
    is_sure = choice.by not in (ChosenBy.RANDOM, ChosenBy.UNKNOWN)
    return {
        "group": choice.groups[0] if is_sure else None,
        "candidates": list(choice.groups),
        "by": choice.by,
        "why": choice.why,
        "nodes": choice.nodes,
        "pods": choice.pods,
        "after": list(choice.after),
    }


def _verdict(prospects: Prospects) -> Iterator[str]:
    if prospects.outcome is Outcome.IGNORED:
        yield "It is a DaemonSet's pod, for which the autoscaler adds no node."
    else:
        yield _room(prospects)
    if prospects.outcome is Outcome.NO_GROUP:
        has_groups = bool(prospects.fits)
        yield "No group can add a node for it." if has_groups else "No group has this cluster's discovery tags."
    if choice := prospects.choice:
        yield from _priorities(prospects)
        has_room = bool(prospects.running or prospects.booting)
        yield _choice(choice, is_needed=prospects.outcome is Outcome.SCALE_UP, has_room=has_room)


def _room(prospects: Prospects) -> str:
    said = []
    if running := prospects.running:
        said.append(f"There is room for it on {some_of(running, _MOST_NAMES)}.")
    if booting := prospects.booting:
        nodes = counted(sum(booting.values()), "node")
        said.append(f"There will be room on {nodes} on the way from {some_of(sorted(booting), _MOST_NAMES)}.")
    if not said and prospects.outcome in (Outcome.RUNNING_NODE, Outcome.BOOTING_NODE):
        return "There will be room for it once other pending pods, which its rules depend on, have their nodes."
    return " ".join(said) or "No running or booting node has room for it."


def _priorities(prospects: Prospects) -> Iterator[str]:
    name = f"ConfigMap {keys.PRIORITY_CONFIG_MAP}"
    if prospects.priorities is Priorities.MISSING:
        yield f"There is no {name}, so no group has a priority."
    elif prospects.priorities is Priorities.INVALID:
        yield f"The {name} is invalid, so the expander ignores all of it: {prospects.priorities_fault}."
    elif prospects.priorities is Priorities.UNMATCHED:
        yield f"The {name} gives none of the groups that fit a priority of -1 or more, so all of them pass."


def _choice(choice: Choice, *, is_needed: bool, has_room: bool) -> str:
    if is_needed:
        start = "If it does not get that room, the expander will" if has_room else "The expander will"
    else:
        start = "If it needed a new node, the expander would"
    names = listed(first_of(choice.groups, _MOST_NAMES), "or")
    if choice.by is ChosenBy.RANDOM:
        picks = f"{start} choose at random, {names}"
    elif choice.by is ChosenBy.UNKNOWN:
        picks = f"{start} probably choose {names}, but that cannot be known"
    else:
        picks = f"{start} choose {names}"
    amount = f" That is {counted(choice.nodes, 'node')} for {counted(choice.pods, 'pending pod')}." if is_needed else ""
    earlier = some_of(list(dict.fromkeys(choice.after)), _MOST_NAMES) if choice.after else ""
    return f"{picks}: {choice.why}.{amount}{earlier and f' First it grows {earlier}, for other pods.'}"


def _row(fit: Fit) -> tuple[object, ...]:
    group = fit.group
    priority = "none" if fit.priority is None else fit.priority
    return group.name, group.market or "unknown", priority, group.desired, group.max_size
