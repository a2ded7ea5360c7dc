"""One life of the scaler's process. It decides as the runtime does, and its writes meet their fates."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from eks_spot.controller import Step, View, must_store, react, tick
from eks_spot.controller.actions import RETRY_SECONDS, Action, Pacer, ReadGroups, Replan, Resize, Terminate, Write
from eks_spot.controller.move import GROUPS_STALE_SECONDS
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.groups import Group
from eks_spot.model.settings import Settings
from eks_spot.model.state import State
from eks_spot.planner import Advice, advise
from eks_spot.sim.faults import Fate
from eks_spot.sim.watches import Watches
from eks_spot.sim.world import World

_ACTION_SECONDS = 0.25
# As in kube/lease.py and aws/auto_scaling.py.
_LEASE_SECONDS = 30
_DOUBT_SECONDS = 120

Decision = Callable[[View, State, float, Settings], Step]


class Scaler:
    _explains = True

    def __init__(self, world: World) -> None:
        self.replaced_at: float | None = None
        """Once it has been killed or has frozen: when another holds the Lease."""
        self._world, self._watches, self._pacer = world, Watches(), Pacer()
        self._state: State | None = None
        self._state_version: int | None = None
        self._stored, self._stored_at = State(), -math.inf
        self._groups: Sequence[Group] = ()
        self._advice: Advice | None = None
        self._last_seen: object = None
        self._status = ""
        self._groups_read_at = self._groups_found_at = self._loaded_at = self._ticked_at = self._wake_at = -math.inf

    def forget_state(self) -> None:
        self._state = self._last_seen = None

    def step(self) -> float:
        """Ticks if its view has changed or its time has come. Returns when to look again."""
        world, now = self._world, self._world.clock.now
        if self.replaced_at is not None:
            return self.replaced_at
        if world.faults.kubernetes_down:
            self.forget_state()
            self._watches = Watches()
            return now + RETRY_SECONDS
        state = self._load() if self._state is None else self._state
        view = self._view()
        if (view, world.settings) == self._last_seen and now < self._wake_at:
            return min(self._wake_at, self._watches.next_change_at)
        self._last_seen, self._ticked_at, self._wake_at, acted = (view, world.settings), now, math.inf, False
        for decide in self._decisions(view):
            self._take(step := decide(view, state, now, world.settings), view)
            if self._state is None or self.replaced_at is not None:
                return now + _ACTION_SECONDS
            state, acted, self._wake_at = self._state, acted or bool(step.actions), min(self._wake_at, step.wake_at)
        return now + _ACTION_SECONDS if acted else min(self._wake_at, self._watches.next_change_at)

    def _decisions(self, view: View) -> Sequence[Decision]:
        return (react,) if view.awaits_groups else (react, tick)

    def _take(self, step: Step, view: View) -> None:
        world, now = self._world, self._world.clock.now
        world.log += ((now, line) for line in step.news)
        if step.status and step.status != self._status:
            world.log.append((now, step.status))
            self._status = step.status
        if must_store(step.state, self._stored, now - self._stored_at, world.settings):
            self._act([step.state, *step.actions], view)
        else:
            self._state = step.state
            self._act(step.actions, view)
        if world.queue and self._state is step.state and self.replaced_at is None:
            world.queue[:] = [notice for notice in world.queue if notice not in step.settled]

    def _load(self) -> State:
        stored = self._world.state_map
        self._state_version, self._loaded_at = stored.version, self._world.clock.now
        try:
            self._state = State.load(stored.text)
        except BadInput:
            self._state = State()
        self._stored = self._state
        return self._state

    def _view(self) -> View:
        world, now = self._world, self._world.clock.now
        cluster, pause = self._watches.see(world.kubernetes.cluster(), world.pause, now, world.faults.lag_seconds)
        unread = self._groups_read_at < self._loaded_at >= now - GROUPS_STALE_SECONDS and not self._read_groups()
        return View(
            cluster=cluster,
            groups=self._groups,
            groups_read_at=self._groups_read_at,
            awaits_groups=unread,
            prices=world.prices,
            priorities=world.priorities,
            advice=self._advice,
            pause=pause,
            notices=None if world.queue is None else tuple(world.queue),
        )

    def _act(self, calls: Sequence[State | Action], view: View) -> None:
        world, now, resized = self._world, self._world.clock.now, False
        for number, call in enumerate(calls):
            if isinstance(call, ReadGroups | Replan):
                if not world.intercept(call):
                    self._read_groups() if isinstance(call, ReadGroups) else self._plan(view)
                continue
            if not isinstance(call, State) and (not self._pacer.due(call, now) or world.intercept(call)):
                continue
            fate = world.faults.fate(call)
            if fate is Fate.FROZEN:
                self._freeze(calls[number:])
                return
            done = fate not in (Fate.FAILED, Fate.KILLED_BEFORE) and self._write(call)
            if fate in (Fate.KILLED_BEFORE, Fate.KILLED_AFTER):
                self.replaced_at = now + world.faults.restart_seconds
                return
            if isinstance(call, State) and not (done and fate is Fate.DONE):
                self.forget_state()
                return
            resized |= isinstance(call, Resize | Terminate)
        if resized:
            self._read_groups()

    def _freeze(self, calls: Sequence[State | Action]) -> None:
        def wake() -> None:
            for call in calls:
                if not isinstance(call, ReadGroups | Replan) and not self._write(call) and isinstance(call, State):
                    return

        self.replaced_at = self._world.clock.now + _LEASE_SECONDS
        self._world.clock.after(self._world.faults.frozen_seconds, wake)

    def _write(self, write: State | Write) -> bool:
        world = self._world
        with suppress(Unavailable):
            if not isinstance(write, State):
                with world.around_write(write, self._ticked_at):
                    world.carry_out(write)
                return True
            if not world.faults.kubernetes_down:
                self._state_version, self._state = world.state_map.save(write, self._state_version), write
                self._stored, self._stored_at = write, world.clock.now
                return True
        return False

    def _plan(self, view: View) -> None:
        assert self._state is not None
        snapshot = view.snapshot(self._state, self._world.clock.now)
        self._advice = advise(snapshot, self._world.settings, self._advice, explains=self._explains)

    def _read_groups(self) -> bool:
        now = self._world.clock.now
        try:
            groups = self._world.describe_groups()
        except Unavailable:
            return False
        if groups:
            self._groups_found_at = now
        elif now - self._groups_found_at < _DOUBT_SECONDS:
            return False
        self._groups, self._groups_read_at = groups, now
        return True
