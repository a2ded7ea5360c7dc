"""The sidecar's threads: watches, polls, the planner, and the loop that ticks and carries out what it is told."""

import logging
import math
import socket
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Event, Lock, Thread
from typing import Any

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.controller import Step, View, must_store, tick
from eks_spot.controller.actions import RETRY_SECONDS, Pacer, ReadGroups, Replan, Resize, Terminate
from eks_spot.controller.move import GROUPS_STALE_SECONDS
from eks_spot.hand_back import hand_back
from eks_spot.kube.api import Api
from eks_spot.kube.lease import RENEW_SECONDS, Lease
from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.kube.pause import watch_pause
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.state_store import StateStore
from eks_spot.kube.watch import Watch
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.groups import Group
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Mode, Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.planner import Advice, advise
from eks_spot.writes import carry_out

log = logging.getLogger(__name__)

PriceSource = Callable[[Sequence[Group], float], Prices]

_PRICE_SECONDS = 60
# A busy cluster changes all the time; this gathers its changes into a few ticks a second.
_GATHER_SECONDS = 0.2


class Runtime:
    def __init__(
        self,
        api: Api,
        auto_scaling: AutoScaling,
        priority_map: PriorityMap,
        price_source: PriceSource,
        settings: Settings,
    ) -> None:
        self._api, self._auto_scaling, self._price_source, self._settings = api, auto_scaling, price_source, settings
        self._changed, self._stopping = Event(), Event()
        self._groups_wanted, self._prices_wanted, self._plan_wanted = Event(), Event(), Event()
        self._watches = [Watch(api, kind.path, kind.wire_type, kind.read, self._changed) for kind in KINDS.values()]
        self._priority_map, self._priorities = priority_map, priority_map.watch(self._changed)
        self._pause = watch_pause(api, self._changed)
        self._every_watch: list[Watch[Any]] = [*self._watches, self._priorities, self._pause]
        self._lease = Lease(api, f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}")
        self._store, self._pacer, self._groups_lock = StateStore(api), Pacer(), Lock()
        self._groups: tuple[Sequence[Group], float] = ((), -math.inf)
        self._prices: Prices | None = None
        self._advice: Advice | None = None
        self._to_plan: Snapshot | None = None
        self._state: State | None = None
        self._stored = State()
        self._state_loaded_at = self._stored_at = self._groups_asked_at = 0.0
        self._status = ""
        self._crash: BaseException | None = None

    def run(self) -> None:
        """Until stop is called. A move under way is left in the state for the next holder of the Lease."""
        for watch in self._every_watch:
            self._start(partial(watch.run, self._stopping))
        lease_keeper = self._start(self._keep_lease)
        self._start(partial(self._serve, self._groups_wanted, self._read_groups))
        self._start(partial(self._serve, self._plan_wanted, self._plan))
        self._start(partial(self._serve, self._prices_wanted, self._read_prices, _PRICE_SECONDS))
        try:
            while not self._stopping.is_set():
                self._changed.clear()
                self._changed.wait(self._step())
                self._stopping.wait(_GATHER_SECONDS)
        finally:
            self._stopping.set()
            lease_keeper.join()
            if self._settings.standalone and self._settings.mode is Mode.ON:
                hand_back(self._api, self._priority_map, self._groups[0], lambda: self._lease.held)
            with suppress(Unavailable):
                self._lease.release()
        if self._crash:
            raise self._crash

    def stop(self) -> None:
        self._stopping.set()
        self._changed.set()

    def _step(self) -> float:
        """Returns how long to sleep."""
        if not self._lease.held:
            self._state = None
            self._say("Waiting for the Lease")
            return RETRY_SECONDS
        try:
            if self._state is None:
                self._state = self._stored = self._store.load()
                self._state_loaded_at = time.time()
            if not (view := self._view()):
                return RETRY_SECONDS
            now = time.time()
            step = tick(view, self._state, now, self._settings)
            if must_store(step.state, self._stored, now - self._stored_at, self._settings):
                self._store.save(step.state)
                self._stored, self._stored_at = step.state, now
            self._state = step.state
        except (Unavailable, BadInput) as error:
            self._state = None
            self._say(f"Doing nothing without the state: {error}")
            return RETRY_SECONDS
        self._say(step.status)
        self._act(step, view.snapshot(step.state, now).as_paid(self._settings))
        return max(0, step.wake_at - time.time())

    def _view(self) -> View | None:
        groups, groups_read_at = self._groups
        # In the end it ticks without AWS, since a move that was left half done must still be undone.
        patient = time.time() - self._state_loaded_at <= GROUPS_STALE_SECONDS
        if behind := [watch.path for watch in self._every_watch if not watch.current]:
            self._say(f"Doing nothing until {behind[0]} is in sync")
        # An earlier holder of the Lease may have resized a group since our last read.
        elif groups_read_at < self._state_loaded_at and patient:
            self._say("Reading the groups")
            self._ask_for_groups()
        elif self._prices is None and patient:
            self._say("Reading prices")
        else:
            priorities = next(iter(self._priorities.objects()), None)
            return View(
                cluster=cluster_of(each for watch in self._watches for each in watch.objects()),
                groups=groups,
                groups_read_at=groups_read_at,
                prices=self._prices or Prices(),
                priorities=priorities.text if priorities else None,
                tiers=priorities.tiers if priorities else "",
                advice=self._advice,
                pause=next(iter(self._pause.objects()), None),
            )
        return None

    def _act(self, step: Step, snapshot: Snapshot) -> None:
        resized = False
        for action in step.actions:
            if isinstance(action, ReadGroups):
                self._ask_for_groups()
            elif isinstance(action, Replan):
                if self._to_plan is None:
                    self._to_plan = snapshot
                    self._plan_wanted.set()
            elif self._lease.held and not self._stopping.is_set() and self._pacer.due(action, time.monotonic()):
                resized |= isinstance(action, Resize | Terminate)
                _logging_failure(partial(carry_out, action, self._api, self._auto_scaling, self._priority_map))
        if resized:
            # Before the next tick, which must not take a node that we ended for one that has failed.
            _logging_failure(self._read_groups)

    def _ask_for_groups(self) -> None:
        if time.monotonic() - self._groups_asked_at > RETRY_SECONDS / 2:
            self._groups_asked_at = time.monotonic()
            self._groups_wanted.set()

    def _read_groups(self) -> None:
        began = time.time()
        groups = self._auto_scaling.groups()
        with self._groups_lock:
            before, read_at = self._groups
            if began > read_at:
                self._groups = groups, began
        if self._prices is None or {group.types for group in groups} != {group.types for group in before}:
            self._prices_wanted.set()
        self._changed.set()

    def _read_prices(self) -> None:
        groups, read_at = self._groups
        if self._lease.held and math.isfinite(read_at):
            try:
                self._prices = self._price_source(groups, time.time())
            except BadInput as error:
                log.warning("Going without prices: %s", error)
                self._prices = Prices()
            self._changed.set()

    def _plan(self) -> None:
        if self._to_plan:
            self._advice, self._to_plan = advise(self._to_plan, self._settings, self._advice), None
            self._changed.set()

    def _keep_lease(self) -> None:
        while not self._stopping.is_set():
            held = self._lease.held
            _logging_failure(self._lease.renew)
            if held != self._lease.held:
                self._changed.set()
            self._stopping.wait(RENEW_SECONDS)

    def _serve(self, wanted: Event, job: Callable[[], None], at_least_every: float | None = None) -> None:
        while not self._stopping.is_set():
            wanted.wait(at_least_every)
            wanted.clear()
            _logging_failure(job)

    def _start(self, job: Callable[[], None]) -> Thread:
        def guarded() -> None:
            try:
                job()
            except Exception as error:  # noqa: BLE001 - with a thread dead, the rest would act on an old view
                self._crash = error
                self.stop()

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _say(self, status: str) -> None:
        if status and status != self._status:
            self._status = status
            log.info("%s", status)


def _logging_failure(job: Callable[[], None]) -> None:
    try:
        job()
    except Unavailable as error:
        log.warning("%s", error)
