"""A cluster's cost, its saving so far, and what is under way."""

from collections.abc import Iterator

import msgspec
from rich.console import Console

from eks_spot.model.durations import duration_text
from eks_spot.model.errors import listed
from eks_spot.model.settings import Mode
from eks_spot.model.state import Purpose
from eks_spot.model.status import Cost, Fallback, Interruption, Liveness, Move, Status
from eks_spot.report.prose import counted, rounded, say, some_of
from eks_spot.report.tables import table

_MOST_LINES, _MOST_NAMES = 10, 3
_LEAD = 10


def status_json(status: Status) -> dict[str, object]:
    return {key: _rounded(each) for key, each in msgspec.to_builtins(status).items()}


def print_status(status: Status, console: Console) -> None:
    _section(console, "Scaler", list(_scaler(status)))
    _section(console, "Paused", [f"{status.pause_reason}. To go on: eks-spot resume"] if status.paused else [])
    console.print()
    _section(console, "Cost", list(_cost(status)))
    if status.pools:
        rows = [(each.pool, each.market, *_columns(each)) for each in status.pools]
        if len(status.markets) > 1 and len(status.pools) > len(status.markets):
            rows += [("all", each.market, *_columns(each)) for each in status.markets]
        numbers = ("Nodes", "$/hour", "$/month", "Below on-demand")
        console.print()
        console.print(table(("Pool", "Market", *numbers), rows, numbers))
    console.print()
    _section(console, "Saved", list(_saved(status)))
    console.print()
    _section(console, "Moves", list(_moves(status)))
    _section(console, "Failing", [_failing(each.group, each.why) for each in status.failing])
    _section(console, "Fallback", list(map(_fallback, status.fallbacks)))
    _section(console, "Losing", list(map(_interruption, status.interruptions)))


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return rounded(value) if isinstance(value, float) else value


def _section(console: Console, title: str, lines: list[str]) -> None:
    if len(lines) > _MOST_LINES + 1:
        lines = [*lines[:_MOST_LINES], f"And {len(lines) - _MOST_LINES:,} more; --json has them all."]
    for number, line in enumerate(lines):
        say(console, line, ("" if number else title).ljust(_LEAD))


def _scaler(status: Status) -> Iterator[str]:
    scaler = status.scaler
    if scaler.state is Liveness.ABSENT:
        yield "None. The Lease eks-spot is missing, or has never been held."
    elif scaler.state is Liveness.UNKNOWN:
        yield "Unknown. There is a scaler's state, but no Lease eks-spot to tell if it is alive."
    elif scaler.state is Liveness.STOPPED:
        yield f"Stopped. Its Lease was last renewed {_age(scaler.silent_seconds or 0)} ago."
    else:
        facts = [scaler.mode and f"in mode {scaler.mode}", scaler.version and f"release {scaler.version}"]
        yield f"{', '.join(filter(None, ['Alive', *facts]))}, as {scaler.holder}."
    if scaler.doing:
        yield f"It last said: {scaler.doing}"


def _cost(status: Status) -> Iterator[str]:
    total = status.total
    if total.nodes and total.unpriced == total.nodes:
        yield f"Unknown: there is no price for the groups' {counted(total.nodes, 'node')}."
        return
    priced = counted(total.nodes - total.unpriced, "node")
    yield f"${total.cost:,.4f} an hour, ${total.cost_a_month:,.2f} a month, for {priced}."
    if total.on_demand_cost:
        which = "The same nodes" if total.compared == total.nodes else f"The {total.compared:,} with both prices"
        less = f"; you pay {_share(total)} less" if total.discount else ""
        yield f"{which} would cost ${total.on_demand_cost:,.4f} an hour on demand{less}."
    elif total.nodes:
        yield "There are no on-demand prices to compare with."
    unpriced = total.unpriced and f"{counted(total.unpriced, 'node')} with no price"
    others = status.other_nodes and f"{counted(status.other_nodes, 'node')} in no group"
    if left_out := [each for each in (unpriced, others) if each]:
        yield f"That leaves out {listed(left_out)}."


def _columns(cost: Cost) -> tuple[str, ...]:
    if cost.unpriced == cost.nodes:
        return f"{cost.nodes:,}", "?", "?", "?"
    return f"{cost.nodes:,}", f"{cost.cost:,.4f}", f"{cost.cost_a_month:,.2f}", _share(cost)


def _share(cost: Cost) -> str:
    return f"{(cost.discount or 0) / cost.on_demand_cost:.0%}" if cost.on_demand_cost else "?"


def _saved(status: Status) -> Iterator[str]:
    if not (saved := status.saved):
        yield "Nothing is counted until a scaler runs in mode on. For what it would save: eks-spot plan"
        return
    ago = _age(max(0, round((status.time - saved.as_of).total_seconds())))
    yield f"From {saved.since:%Y-%m-%d %H:%M} UTC to {ago} ago. Do not add the two figures."
    yield (
        f"By {counted(saved.moves, 'move')}: {_dollars(saved.moves_usd)}, after {_dollars(saved.overlap_usd)} for "
        f"nodes that ran side by side; now ${saved.moves_usd_per_hour:,.4f} an hour."
    )
    hours = f"{saved.unpriced_node_hours:,.1f} node-hours with no price to compare"
    if saved.unpriced_node_hours and not saved.spot_discount_usd:
        yield f"By spot's discount: unknown, for {hours}."
    else:
        left_out = f", leaving out {hours}" if saved.unpriced_node_hours >= 0.05 else ""
        yield f"By spot's discount: {_dollars(saved.spot_discount_usd)}{left_out}."


def _moves(status: Status) -> Iterator[str]:
    yield from map(_move, status.moves)
    if not status.moves:
        yield "None under way."
    elif status.scaler.state in (Liveness.STOPPED, Liveness.ABSENT) or status.scaler.mode == Mode.OBSERVE:
        yield "It goes no further until a scaler runs in mode on."
    if status.running_dry:
        yield f"Closed until their Jobs finish: {some_of(status.running_dry, _MOST_NAMES)}."
    if (outdated := status.outdated).nodes:
        yield f"{counted(outdated.nodes, 'outdated node')} to replace, {outdated.overdue:,} overdue."
    if outdated.stopped:
        yield f"The roll has stopped: {outdated.stopped}"


def _move(move: Move) -> str:
    launches = [f"{each.count} from {each.group} ({each.arrived} arrived)" for each in move.launch]
    parts = [
        *([f"removes {listed(move.remove)} ({counted(move.pods_left, 'pod')} left)"] if move.remove else []),
        *([f"launches {listed(launches)}"] if launches else []),
    ]
    aim = {
        Purpose.SAVING: f"to save ${move.saving:,.4f} an hour",
        Purpose.RENEWAL: f"to replace what is outdated ({move.renews})",
        Purpose.PROBE: "to see which type AWS gives",
    }[move.purpose]
    times = f"{_age(move.age_seconds)} old, and last got further {_age(move.waited_seconds)} ago"
    failure = f" It was given up: {move.failure}" if move.failure else ""
    return f"{move.phase.capitalize()}: {times}. It {' and '.join(parts)}, {aim}.{failure}"


def _failing(group: str, why: str) -> str:
    return why if why.startswith(group) else f"{group}: {why}"


def _fallback(fallback: Fallback) -> str:
    now = "is trying spot again" if fallback.on_trial else "prefers on-demand"
    return (
        f"Pool {fallback.pool} ran short of spot {_age(fallback.age_seconds)} ago and {now}, with "
        f"{counted(fallback.on_demand_nodes, 'on-demand node')} above its floor: {fallback.why}"
    )


def _interruption(loss: Interruption) -> str:
    facts = [
        f"{loss.cause} {_age(loss.age_seconds)} ago",
        loss.seconds_left is not None and f"{_age(loss.seconds_left)} left",
        f"{counted(loss.pods_left, 'pod')} to go",
        loss.replacement_group and f"replacement from {loss.replacement_group}",
    ]
    return f"{loss.node or loss.instance_id}: {', '.join(each for each in facts if each)}."


def _age(seconds: int) -> str:
    if seconds >= 2 * 86400:
        return f"{seconds // 86400} days"
    return duration_text(seconds if seconds < 600 else seconds - seconds % 60) if seconds else "0s"


def _dollars(amount: float) -> str:
    return f"{'-' * (round(amount, 2) < 0)}${abs(amount):,.2f}"
