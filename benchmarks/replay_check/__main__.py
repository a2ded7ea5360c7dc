"""Plays one short trace through the replay and through the lab, and exits with 1 if their costs are 5% apart.

The lab has the real Cluster Autoscaler, which EKS_SPOT_LAB_AUTOSCALER names, and runs in real time.

  autoscaler  the autoscaler alone
  balanced    the autoscaler as mode `on` sets it up, and the sidecar with that preset
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import msgspec

from benchmarks import lab_runs
from benchmarks.options import positive
from benchmarks.provenance import this_commit, this_machine
from benchmarks.replay_check.figures import Figures, print_comparison
from benchmarks.replay_check.in_lab import run_in_lab
from benchmarks.replay_check.in_replay import run_in_replay
from benchmarks.replay_check.setting import conditions_of, write_setting
from benchmarks.verdicts import Verdicts
from eks_spot.model.comparison import Policy
from tests.lab.programs import REAL_AUTOSCALER

_POLICIES = (Policy.AUTOSCALER.value, Policy.BALANCED.value)
_SETTING, _RECORD = "setting", "lab.json"


class Record(msgspec.Struct):
    """The lab's side, which is saved so that a changed model can be judged without another run."""

    seed: int
    seconds: int
    commit: str
    machine: str
    figures: dict[Policy, Figures | None]
    """None for a run that broke off."""


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.replay_check",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("--policy", choices=_POLICIES, action="append", help="which to run; by default, both, side by side")
    option("--seed", type=int, default=1, help="of the trace and the prices (1)")
    option("--minutes", type=positive, default=28, help="the trace's length; the timers do not change (28)")
    option("--replays", type=positive, default=20, help="how many of the replay's seeds to average (20)")
    option("--logs", type=Path, default=Path(tempfile.gettempdir()), help="where to make the folder of logs")
    option("--report", type=Path, metavar="FOLDER", help="run no lab, and compare with the run that has these logs")
    return parser


def play_in_labs(options: argparse.Namespace) -> Path:
    if not REAL_AUTOSCALER:
        raise FileNotFoundError("EKS_SPOT_LAB_AUTOSCALER is not set; give it a cluster-autoscaler executable")
    lab_runs.check_programs()
    logs = lab_runs.new_logs(options.logs, "replay-check")
    Verdicts.say(f"This takes {options.minutes} minutes. Logs go to {logs}")
    record = Record(options.seed, 60 * options.minutes, this_commit(), this_machine(), {})
    setting = write_setting(logs / _SETTING, record.seed)
    conditions = conditions_of(setting, record.seed, record.seconds)
    runs = {
        (name,): partial(run_in_lab, Policy(name), conditions, setting, logs / name)
        for name in options.policy or _POLICIES
    }
    with lab_runs.side_by_side(runs, len(runs)) as ended:
        record.figures = {Policy(name): figures for (name,), figures in ended}
    (logs / _RECORD).write_bytes(msgspec.json.encode(record))
    return logs


def main() -> int:
    parser, verdicts = new_parser(), Verdicts()
    options = parser.parse_args()
    try:
        logs = options.report or play_in_labs(options)
        record = msgspec.json.decode((logs / _RECORD).read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    conditions = conditions_of(logs / _SETTING, record.seed, record.seconds)
    verdicts.say(f"Seed {record.seed}, {len(conditions.trace)} pods. The lab ran {record.commit} on {record.machine}.")
    for policy, in_lab in sorted(record.figures.items()):
        if in_lab:
            replays = [run_in_replay(policy, conditions, seed) for seed in range(options.replays)]
            print_comparison(policy, in_lab, replays, verdicts)
        else:
            verdicts.judge(f"{policy}:", ["the lab broke off"])
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
