"""A scenario under the sidecar, beside the autoscaler."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random
from threading import Event

from benchmarks.lab_runs import QUIET_SECONDS, UNNEEDED_SECONDS, wait_for_quiet
from benchmarks.plans import VARIANTS
from benchmarks.race.results import Outcome
from benchmarks.race.watching import Meter, created
from tests.lab.light import LightLab, running_light_lab
from tests.lab.light.cloud import AUTOSCALER
from tests.lab.programs import REAL_AUTOSCALER

_NO_WAITS = ("max-moves-per-hour", "min-node-age-seconds", "workload-cooldown-seconds", "scale-up-wait-seconds")
"""Karpenter has no budget, and `consolidateAfter: 0s`."""


def run_sidecar(
    variant: str, scenario: Path, folder: Path, scoring: str, minutes: int, stopping: Event, seed: int | None = None
) -> Outcome:
    """With a seed, spot groups draw the type that they launch."""
    _, preset, *settings = VARIANTS[variant]
    with running_light_lab(folder, scenario, scoring) as lab:
        if seed is not None:
            _draw_launches(lab, seed)
        autoscaler = lab.start_autoscaler(UNNEEDED_SECONDS)
        scaler = lab.start_scaler(*settings, *(f"--set={name}=0" for name in _NO_WAITS), preset=preset)
        meter = Meter({"sidecar": scaler.process} | ({"autoscaler": autoscaler} if REAL_AUTOSCALER else {}))
        seconds, unsettled = wait_for_quiet(
            lambda: lab.check() or meter.noting(lab.unsettled()), QUIET_SECONDS, minutes, stopping
        )
        moves = lab.moves()
        return Outcome(
            cost=lab.cloud.cost(),
            evictions=lab.availability.finish()[1],
            launches=len(lab.cloud.launches),
            dark=lab.went_dark(),
            seconds=round(seconds),
            used=meter.used,
            unsettled=unsettled,
            notes={
                "nodes": len(lab.cloud.instances()),
                "eviction_requests": created(lab.plane, "pods", "eviction"),
                "moves": moves.started,
                "moves_undone": moves.undone,
                "added_by_autoscaler": lab.cloud.added_by[AUTOSCALER],
            },
        )


def drawn(by_price: Sequence[str], dice: Random) -> str:
    """Any of the cheaper half."""
    return dice.choice(by_price[: math.ceil(len(by_price) / 2)])


def _draw_launches(lab: LightLab, seed: int) -> None:
    # Each group has its own dice, so that the order of launches changes no draw.
    dice_of = cache(lambda group_name: Random(f"{seed} {group_name}"))

    def pick(group_name: str, by_price: Sequence[str]) -> str:
        zones, price = lab.cloud.groups[group_name].availability_zones, lab.snapshot.market.spot
        offered = [name for name in by_price if all(price(name, zone) < math.inf for zone in zones)]
        return drawn(offered or by_price[:1], dice_of(group_name))

    lab.cloud.pick_spot_type = pick
    for group in lab.cloud.groups.values():
        distribution = group.mixed_instances_policy["InstancesDistribution"]
        distribution["SpotAllocationStrategy"] = "price-capacity-optimized"
        distribution.pop("SpotInstancePools", None)
