"""Races the sidecar against the real Karpenter, and exits with 1 if it misses a target.

Each scenario under $EKS_SPOT_SAMPLES/scenarios is loaded into the lab, and left to settle under each contender:

  karpenter           its default policy, with spot-to-spot on
  karpenter-balanced  its policy Balanced
  eager               that preset
  uncapped            the preset balanced, with its caps and headroom off
  drawn               the same, but a spot group launches any of its cheaper half of types
  balanced            that preset, with its caps and headroom

None has a limit on its pace. Karpenter's saved runs are used again; the sidecar always runs anew.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event

from benchmarks import lab_runs
from benchmarks.options import parse_with_scenarios, positive
from benchmarks.provenance import this_commit, this_machine
from benchmarks.race.isolation import isolate
from benchmarks.race.karpenter import run_karpenter
from benchmarks.race.results import Outcome, Result, digest_of, read_results
from benchmarks.race.sidecar import run_sidecar
from benchmarks.race.standings import CONTENDERS, POLICIES, Standings
from benchmarks.race.table import print_table
from benchmarks.verdicts import Verdicts
from eks_spot.model.errors import BadInput
from eks_spot.planner.bound import lower_bound
from eks_spot.snapshot import read_snapshot
from tests.lab.control_plane import SCORINGS
from tests.lab.programs import CHECKOUT

_Runs = dict[tuple[str, str, str], Callable[[Event], Outcome]]


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.race", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("--contender", choices=CONTENDERS, action="append", metavar="NAME", help="which to run; by default, all")
    option("--runs", type=positive, default=3, help="how many each of Karpenter's policies should have (3)")
    option("--results", type=Path, default=CHECKOUT / ".race", help="the folder of saved runs (.race)")
    option("--report", action="store_true", help="run nothing, and judge the saved runs")
    option("--scoring", choices=SCORINGS, default="default", help="the scheduler's, for every contender")
    option("--seed", type=int, default=1, help="of the draws (1)")
    return parser


def saved(options: argparse.Namespace, bounds: dict[str, float]) -> Standings:
    wanted = {(each.name, digest_of(each), options.scoring) for each in options.scenarios}
    results = read_results(options.results)
    return Standings(bounds, [each for each in results if (each.scenario, each.digest, each.scoring) in wanted])


def due(options: argparse.Namespace, standings: Standings) -> list[tuple[int, str, Path]]:
    """In rounds, so that a race that is cut short has covered every scenario alike."""
    return [
        (number, contender, scenario)
        for number in range(1, options.runs + 1)
        for contender in dict.fromkeys(options.contender or CONTENDERS)
        for scenario in options.scenarios
        if (number > len(standings.runs(scenario.name, contender)) if contender in POLICIES else number == 1)
    ]


def race(options: argparse.Namespace, starters: list[tuple[int, str, Path]], verdicts: Verdicts) -> None:
    logs, runs = lab_runs.new_logs(options.logs, "race"), _Runs()
    verdicts.say(f"{len(starters)} runs. Results go to {options.results}, and logs to {logs}")
    for number, contender, scenario in starters:
        key = (scenario.name, contender, str(number))
        place = (scenario, logs / "-".join(key), options.scoring, options.minutes)
        if contender in POLICIES:
            runs[key] = partial(run_karpenter, POLICIES[contender], *place)
        elif contender == "drawn":
            runs[key] = partial(run_sidecar, "uncapped", *place, seed=options.seed)
        else:
            runs[key] = partial(run_sidecar, contender, *place)
    digests = {each.name: digest_of(each) for each in options.scenarios}
    result = partial(Result, scoring=options.scoring, commit=this_commit(), machine=this_machine())
    with lab_runs.side_by_side(runs, options.jobs) as ended:
        for (name, contender, _), outcome in ended:
            if outcome:
                result(scenario=name, digest=digests[name], contender=contender, outcome=outcome).save(options.results)
                ending = f"out of time: {outcome.unsettled}" if outcome.unsettled else f"{outcome.seconds:.0f} s"
                verdicts.say(f"{name} {contender}: ${outcome.cost:.4f} an hour, {outcome.evictions} evicted, {ending}")
            else:
                verdicts.judge(f"{name} {contender}:", ["it broke off"])


def main() -> int:
    parser, verdicts = new_parser(), Verdicts()
    options = parse_with_scenarios(parser)
    try:
        starters = [] if options.report else due(options, saved(options, {}))
        if starters:
            lab_runs.check_programs(with_karpenter=any(contender in POLICIES for _, contender, _ in starters))
            isolate()
            options.results.mkdir(parents=True, exist_ok=True)
        bounds = {each.name: lower_bound(read_snapshot(each)) for each in options.scenarios}
    except (OSError, ValueError, BadInput) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    if starters:
        race(options, starters, verdicts)
    standings = saved(options, bounds)
    print_table(standings)
    verdicts.say("")
    for text, misses in standings.verdicts():
        verdicts.judge(text, misses)
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
