"""The standings as text."""

from collections.abc import Mapping
from statistics import fmean

from benchmarks.plans import ratio
from benchmarks.race.results import Outcome
from benchmarks.race.standings import CONTENDERS, Standings
from benchmarks.verdicts import Verdicts

_ROW = "{:<12} {:<18} {:>4} {:>8} {:>6} {:>10} {:>7} {:>8} {:>4} {:>7} {:>5} {:>4}  {}"
_HEADER = "scenario,contender,runs,$/hour,/bound,/Karpenter,evicted,launches,dark,seconds,cpu,MB,"
_KEY = """
A row is Karpenter's cheapest run, or the sidecar's latest. "/Karpenter" is against its cheapest under either policy.
Over all scenarios, ratios are means, memory is the most, and the rest are sums."""


def print_table(standings: Standings) -> None:
    Verdicts.say(f"\n{_ROW.format(*_HEADER.split(','))}".rstrip())
    for name in standings.bounds:
        for contender in CONTENDERS:
            if outcome := standings.counting(name, contender):
                _print_row(name, contender, {name: outcome}, standings)
    Verdicts.say("")
    for contender in CONTENDERS if len(standings.bounds) > 1 else ():
        outcomes = {name: standings.counting(name, contender) for name in standings.bounds}
        if all(outcomes.values()):
            _print_row("all", contender, outcomes, standings)
    Verdicts.say(_KEY)


def _print_row(title: str, contender: str, outcomes: Mapping[str, Outcome], standings: Standings) -> None:
    rows, to_beat = outcomes.values(), {name: standings.to_beat(name) for name in outcomes}
    runs = [standings.runs(name, contender) for name in outcomes]
    over_bound = fmean(ratio(each.cost, standings.bounds[name]) for name, each in outcomes.items())
    against = "-"
    if None not in to_beat.values():
        against = f"{fmean(ratio(each.cost, to_beat[name]) for name, each in outcomes.items()):.3f}"
    cells = (
        min(map(len, runs)),
        f"{sum(each.cost for each in rows):.3f}",
        f"{over_bound:.3f}",
        against,
        sum(each.evictions for each in rows),
        sum(each.launches for each in rows),
        sum(len(each.dark) for each in rows),
        f"{sum(each.seconds for each in rows):.0f}",
        f"{sum(used.cpu_seconds for each in rows for used in each.used.values()):.0f}",
        f"{max(sum(used.megabytes for used in each.used.values()) for each in rows):.0f}",
    )
    notes = [f"out of time: {each.unsettled}" for each in rows if each.unsettled] or [_shares(list(rows))]
    Verdicts.say(_ROW.format(title, contender, *cells, "; ".join(notes)).rstrip())


def _shares(rows: list[Outcome]) -> str:
    if not (own := [each.used["sidecar"] for each in rows if "sidecar" in each.used]):
        return ""
    if not all("autoscaler" in each.used for each in rows):
        return "without the autoscaler"
    seconds, megabytes = sum(each.cpu_seconds for each in own), max(each.megabytes for each in own)
    return f"the sidecar alone: {seconds:.0f} s, {megabytes:.0f} MB"
