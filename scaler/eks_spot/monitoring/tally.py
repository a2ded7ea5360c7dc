"""Counting what this process does and sees."""

from collections.abc import Iterable, Mapping
from itertools import product

from prometheus_client import CollectorRegistry, Counter, disable_created_metrics

from eks_spot.controller import actions
from eks_spot.controller.actions import Evict, Expel, Outcome, Write
from eks_spot.model.notices import Cause, Notice
from eks_spot.model.state import Purpose, State
from eks_spot.monitoring.families import PREFIX

_KINDS: Mapping[type, str] = {
    actions.PublishPriorities: "priorities",
    actions.MarkNode: "node",
    actions.Evict: "eviction",
    actions.Expel: "eviction",
    actions.Release: "pod",
    actions.Restore: "pod",
    actions.Defer: "pod",
    actions.Announce: "event",
    actions.Resize: "resize",
    actions.Terminate: "termination",
    actions.CompleteHook: "hook",
}


class Tally:
    def __init__(self, registry: CollectorRegistry) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]

        def counter(name: str, meaning: str, **labels: Iterable[str]) -> Counter:
            made = Counter(name, meaning, list(labels), namespace=PREFIX, registry=registry)
            # increase() would miss the first step of a series that began at 1.
            for values in product(*labels.values()) if labels else ():
                made.labels(*values)
            return made

        self._moves = counter("moves", "Moves that have ended.", purpose=Purpose, result=["done", "undone"])
        self._saved = counter("move_savings_usd_per_hour", "What finished moves took off the hourly cost.")
        causes = [Purpose.SAVING, Purpose.RENEWAL, "interruption", "deadline"]
        self._evictions = counter("evictions", "Pods that were evicted.", cause=causes)
        self._bypassed = counter("budgets_bypassed", "Pods that were deleted after their eviction was refused.")
        self._notices = counter("notices", "Messages from AWS about this cluster's nodes.", cause=Cause)
        self._interruptions = counter("interruptions", "Spot instances that AWS took back.")
        self._failures = counter("failed_writes", "Writes that failed.", kind=[*_KINDS.values(), "other"])
        # Of the latest move, which a slow eviction may outlast.
        self._purpose = Purpose.SAVING

    def ticked(self, before: State | None, state: State) -> None:
        """A new leader has no `before`, and leaves out what the stored state already held."""
        if state.move and not state.move.is_probe:
            self._purpose = state.move.purpose
        if before is None:
            return
        # A move also vanishes when the state is lost, and then has no end.
        if (move := before.move) and not state.move and state.last_move_ended_at > move.started_at:
            self._moves.labels(move.purpose, "undone" if move.failure else "done").inc()
            if not move.failure and not move.renews:
                self._saved.inc(max(0, move.saving))
        if state.interruptions != before.interruptions:
            known = {each.instance_id for each in before.interruptions}
            self._interruptions.inc(sum(each.instance_id not in known for each in state.interruptions))

    def noticed(self, notice: Notice) -> None:
        self._notices.labels(notice.cause).inc()

    def wrote(self, write: Write, outcome: Outcome) -> None:
        if outcome is Outcome.FAILED:
            self._failures.labels(_KINDS.get(type(write), "other")).inc()
        elif outcome is not Outcome.SKIPPED and isinstance(write, Evict | Expel):
            cause = "deadline" if isinstance(write, Expel) else "interruption" if write.involuntary else self._purpose
            self._evictions.labels(cause).inc()
        if outcome is Outcome.BYPASSED:
            self._bypassed.inc()
