"""The scaler over a week. Its decisions are the real ones, but it is asked for them less often."""

import math
from collections.abc import Sequence
from dataclasses import replace

from eks_spot.controller import View, react, tick
from eks_spot.model.state import State
from eks_spot.sim.scaler import Decision, Scaler
from eks_spot.sim.world import World

# Between two steps: while nothing changes in a move, while there is no move, and while neither is so.
_POLL_SECONDS, _GATHER_SECONDS, _DOZE_SECONDS = 15, 60, 900
# A plan is paid for in time, by the size of the cluster. So many may be made in advance.
_PLAN_SECONDS, _PLAN_SECONDS_A_POD = 300, 2
_PLANS_IN_ADVANCE = 30


class DozingScaler(Scaler):
    _explains = False

    def __init__(self, world: World, moves: bool) -> None:
        super().__init__(world)
        self._moves = moves
        self._seen: object = None
        self._stepped_at = self._due_at = self._paid_until = self._rests_until = -math.inf

    def step(self) -> float:
        now, due_at = self._world.clock.now, self._due_at
        if (seen := self._sight()) != self._seen:
            due_at = min(due_at, now if self._is_alert() else self._stepped_at + _GATHER_SECONDS)
        if now < due_at:
            return due_at
        advice = self._advice
        self._read_groups()
        self._last_seen = None
        wake_at = super().step()
        if not self._is_alert() and wake_at - now > 1:
            wake_at = min(self._rests_until if self._rests_until > now else math.inf, now + _DOZE_SECONDS)
        elif advice is self._advice and seen == self._sight() and wake_at - now > 1:
            wake_at = max(wake_at, now + _POLL_SECONDS)
        self._seen, self._stepped_at, self._due_at = seen, now, wake_at
        return wake_at

    def rank(self) -> None:
        """Only a scale-up reads the priorities, so they are only brought up to date for one."""
        self._read_groups()
        view = self._view()
        self._take(react(view, self._state or self._load(), self._world.clock.now, self._world.settings), view)

    def _sight(self) -> object:
        world = self._world
        return world.kubernetes.revision(), list(world.cloud.groups.values()), len(world.queue or ())

    def _is_alert(self) -> bool:
        state, pending = self._state or State(), self._world.kubernetes.cluster().pending_pods
        return bool(state.move or (state.drying and pending)) or self._is_troubled()

    def _is_troubled(self) -> bool:
        state, world = self._state or State(), self._world
        return bool(
            world.queue or world.cloud.failing or state.fallbacks or any(not each.ended_at for each in state.losses)
        )

    def _decisions(self, view: View) -> Sequence[Decision]:
        remembers = self._state and (self._state.losses or self._state.shortages)
        return [react] * bool(remembers or self._is_troubled()) + [tick] * self._moves

    def _view(self) -> View:
        return replace(super()._view(), planner_rests_until=self._rests_until)

    def _plan(self, view: View) -> None:
        now, price = self._world.clock.now, _PLAN_SECONDS + _PLAN_SECONDS_A_POD * len(view.cluster.pods)
        super()._plan(view)
        self._paid_until = max(self._paid_until, now - _PLANS_IN_ADVANCE * price) + price
        if self._advice and not self._advice.move:
            self._rests_until = max(self._paid_until, now + price)
