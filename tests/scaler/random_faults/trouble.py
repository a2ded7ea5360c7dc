"""The faults of a run: the fate of each write, and spells in which a service misbehaves."""

from collections import Counter
from functools import partial

from eks_spot.sim.faults import Fate, Faults

# AWS documents no bound. This is the one that the scaler assumes.
_STALEST_SECONDS = 30
_WATCHES = ["nodes", "pods", "workloads", "budgets", "attachments", "pause"]
_FATES = [Fate.FAILED, Fate.UNANSWERED, Fate.KILLED_BEFORE, Fate.KILLED_AFTER, Fate.FROZEN]


class Trouble:
    def __init__(self, audit, draw):
        self._audit, self._draw, self._simulation = audit, draw, audit.simulation
        self._faults, self._ill_fated = audit.simulation.faults, draw.choice([0, 0.01, 0.03, 0.1])
        self._failing = set()
        self._spells = Counter()
        self._events = [
            *[self.lagging_watches, self.stale_groups] * 2,
            self.api_outage,
            self.failing_writes,
            self.deleted_state,
            self.corrupt_state,
            self.throttling,
            self.empty_groups,
        ]

    def happen(self):
        event = self._draw.choice(self._events)
        self._record(event.__name__, event() or "")

    def fate_of(self, write):
        if type(write).__name__ in self._failing:
            return Fate.FAILED
        if self._draw.random() >= self._ill_fated:
            return Fate.DONE
        fate = self._draw.choice(_FATES)
        self._faults.restart_seconds = self._draw.choice([0, 0, 1, 30, 30, 200, 700])
        self._faults.frozen_seconds = self._draw.uniform(31, 150)
        self._record(fate.name.lower(), type(write).__name__)
        return fate

    def lagging_watches(self):
        lagging = self._draw.sample(_WATCHES, self._draw.randint(1, len(_WATCHES)))
        lags = {kind: self._draw.choice([1, 4, 12, 40]) for kind in lagging}
        # A change that is on its way keeps its delay, and the audit must allow a pause the longest.
        self._audit.pause_lag_seconds = max(self._audit.pause_lag_seconds, lags.get("pause", 0))
        return f"{lags} {self._spell('lag_seconds', lags)}"

    def stale_groups(self):
        most = self._draw.choice([8, _STALEST_SECONDS])
        return self._spell("aws_stale_seconds", lambda: self._draw.choice([0, self._draw.uniform(0, most), most]))

    def api_outage(self):
        return self._spell("kubernetes_down", True)

    def throttling(self):
        share = self._draw.choice([0.5, 0.9, 1])
        return self._spell("aws_throttles", lambda: self._draw.random() < share)

    def empty_groups(self):
        return self._spell("aws_lists_nothing", True)

    def failing_writes(self):
        kind = self._draw.choice(
            ["MarkNode", "MarkNode", "Evict", "Release", "Restore", "Resize", "Terminate", "State", "Expel", "Defer"]
        )
        self._failing.add(kind)
        self._simulation.clock.after(seconds := self._duration(), partial(self._failing.discard, kind))
        return f"{kind} for {seconds:.0f} s"

    def deleted_state(self):
        self._simulation.state_map.delete()
        return self._maybe_restart()

    def corrupt_state(self):
        stored = self._simulation.state_map
        stored.overwrite(self._draw.choice([stored.text[: len(stored.text) // 2], "[]", '{"version": 1, "move": 3}']))
        return self._maybe_restart()

    def _maybe_restart(self):
        if self._draw.random() < 0.5:
            return ""
        self._simulation.restart_scaler()
        return "and a restart"

    def _spell(self, name, value):
        def end():
            self._spells[name] -= 1
            if not self._spells[name]:
                setattr(self._faults, name, getattr(Faults(), name))

        self._spells[name] += 1
        setattr(self._faults, name, value)
        self._simulation.clock.after(seconds := self._duration(), end)
        return f"for {seconds:.0f} s"

    def _duration(self):
        return self._draw.choice([20, 60, 150, 300]) * self._draw.uniform(0.5, 1)

    def _record(self, name, detail):
        self._audit.note(f"Fault: {name} {detail}")
        self._audit.counts[f"fault: {name}"] += 1
