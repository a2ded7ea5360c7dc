"""The trace in real time, on the light lab."""

import time
from pathlib import Path
from threading import Event

from benchmarks.replay_check.figures import Figures
from benchmarks.replay_check.in_replay import new_run
from benchmarks.replay_check.player import Player
from benchmarks.replay_check.setting import SHAPE_LABEL
from eks_spot.model import keys
from eks_spot.model.comparison import Policy
from eks_spot.model.settings import Mode, Settings
from eks_spot.model.trace import Conditions
from eks_spot.sim.replay.policies import Setup, set_up
from eks_spot.sim.replay.series import Series
from tests.lab.light import LightLab, running_light_lab
from tests.lab.workloads import ALL_PODS, Availability

_POLL_SECONDS = 1
_NOT_READY_SECONDS = 2
"""In the lab, from a Node's joining. In the replay it joins Ready."""
# Left to itself it would also compare instance types, which differ between zones.
_BALANCING = (
    "--balance-similar-node-groups",
    f"--balancing-label={keys.MARKET_LABEL}",
    f"--balancing-label={SHAPE_LABEL}",
)


def run_in_lab(policy: Policy, conditions: Conditions, setting: Path, folder: Path, stopping: Event) -> Figures:
    setup, model = set_up(policy, conditions, Settings.of), new_run(policy, conditions)
    with running_light_lab(folder, setting, boot_seconds=model.cloud.boot_seconds - _NOT_READY_SECONDS) as lab:
        lab.availability = Availability(lab.plane, ALL_PODS)
        _start_programs(lab, policy, setup)
        player = Player(conditions.trace, lab.plane, model.kubernetes.start_seconds, protects_jobs=not setup.moves)
        series, began, now = Series(conditions.seconds), time.monotonic(), 0.0
        while now < conditions.seconds:
            lab.check()
            player.advance_to(now)
            usd_per_hour, nodes = lab.cloud.cost(), len(lab.cloud.instances())
            if stopping.wait(_POLL_SECONDS):
                raise InterruptedError
            since, now = now, min(time.monotonic() - began, conditions.seconds)
            series.add(since, now, usd_per_hour, nodes)
        return Figures(series.dollars, len(lab.cloud.launches), lab.availability.finish()[1], series.samples())


def _start_programs(lab: LightLab, policy: Policy, setup: Setup) -> None:
    """The autoscaler has the product's flags and not the model's timers, so that a mismatch would show."""
    flags = ["--v=4", *(_BALANCING if setup.autoscaler.balances else ())]
    lab.start_autoscaler(None, mode=Mode.ON if setup.moves else Mode.OFF, flags=flags)
    lab.wait_for("the autoscaler's first loop", lab.autoscaler_has_looped)
    if setup.moves:
        lab.start_scaler(preset=policy, queue=True)
        lab.wait_until_settled()
