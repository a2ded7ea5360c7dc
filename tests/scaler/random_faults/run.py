"""One seed's run: a stormy quarter of an hour, then calm until the cluster is at rest."""

import random
import traceback
from collections import Counter
from dataclasses import dataclass

from eks_spot.controller.actions import Announce, PublishPriorities, Release
from eks_spot.model.state import State
from eks_spot.sim.faults import Fate
from tests.builders import NOW
from tests.scaler.audit import Audit, Violation, leftovers
from tests.scaler.random_faults.clusters import random_simulation
from tests.scaler.random_faults.load import Load
from tests.scaler.random_faults.trouble import Trouble

_STORM_SECONDS = 15 * 60
_LONGEST_CALM_SECONDS = 2 * 3600
_REST_SECONDS = 60
_OUTCOMES = {
    "Starting a move": "moves started",
    "Removed": "moves finished",
    "Undid": "moves undone",
    "Gave up": "undos left to the autoscaler",
    "Keeping": "sources spared",
}


@dataclass(frozen=True)
class Outcome:
    seed: int
    failure: str
    counts: Counter
    log: str


def run(seed):
    draw = random.Random(seed)
    simulation, undeployed = random_simulation(draw)
    audit, failure = Audit(simulation), ""
    try:
        _storm(audit, draw, undeployed)
        _calm(simulation)
    except Violation as violation:
        failure = str(violation)
    except Exception:  # noqa: BLE001 - a crash of the scaler is one more finding, and the other seeds must go on
        failure = f"it crashed: {traceback.format_exc()}"
    said = (what for _, status in simulation.log for start, what in _OUTCOMES.items() if status.startswith(start))
    dried = ("nodes run dry" for _, reason, _ in simulation.events if reason == "RunningDry")
    lines = sorted([*simulation.log, *audit.trail], key=lambda line: line[0])
    log = "\n".join(f"{at - NOW.timestamp():7.2f} {text}" for at, text in lines)
    return Outcome(seed, failure, audit.counts + Counter([*said, *dried]), log)


def _storm(audit, draw, undeployed):
    simulation, load, trouble = audit.simulation, Load(audit, draw, undeployed), Trouble(audit, draw)
    clock, end = simulation.clock, simulation.clock.now + _STORM_SECONDS
    provoking = draw.choice([0, 0.05, 0.15, 0.25])

    def fate_of(write):
        if clock.now >= end:
            return Fate.DONE
        # A move's weak moments last seconds, so events at random times would seldom meet them.
        chance = provoking * (5 if isinstance(write, Release) else 1)
        if not isinstance(write, State | Announce | PublishPriorities) and draw.random() < chance:
            clock.after(draw.choice([0.1, 1, 5, 15]), draw.choice([load, load, trouble]).happen)
        return trouble.fate_of(write)

    simulation.faults.fate, simulation.cloud.choose_type = fate_of, load.any_type
    for source, most in ((load, 12), (trouble, 6)):
        for _ in range(draw.randint(0, most)):
            clock.after(draw.uniform(0, _STORM_SECONDS), source.happen)
    simulation.run(_STORM_SECONDS)


def _calm(simulation):
    clock = simulation.clock
    untidy_at = clock.now

    def at_rest():
        nonlocal untidy_at
        if simulation.state_map.last_saved.move or any(leftovers(simulation)):
            untidy_at = clock.now
        return clock.now - untidy_at >= _REST_SECONDS

    simulation.run(_LONGEST_CALM_SECONDS, until=at_rest)
    if not at_rest():
        raise Violation(f"it never came to rest: {'; '.join(leftovers(simulation)) or 'it keeps moving'}")
