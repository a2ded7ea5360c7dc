"""The scaler's process: the Lease, and the two loops that decide and have their actions carried out."""

import logging
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from textwrap import shorten
from threading import Event

from eks_spot import __version__
from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.aws.queue import Queue
from eks_spot.controller import View, react, tick
from eks_spot.controller.actions import RETRY_SECONDS, ReadGroups, Replan
from eks_spot.hand_back import hand_back
from eks_spot.kube.api import Api
from eks_spot.kube.lease import RENEW_SECONDS, Lease
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.state_store import StateStore
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.settings import Mode, Settings
from eks_spot.model.signs import Bulletin
from eks_spot.model.state import State
from eks_spot.monitoring import Monitor
from eks_spot.runtime.adviser import Adviser
from eks_spot.runtime.inbox import Inbox
from eks_spot.runtime.ledger import Ledger
from eks_spot.runtime.outlook import Outlook, PriceSource
from eks_spot.runtime.savings import with_savings
from eks_spot.runtime.threads import Threads, logging_failure
from eks_spot.runtime.writer import Writer
from eks_spot.writes import carry_out

log = logging.getLogger(__name__)

# A busy cluster changes all the time; this gathers its changes into a few steps a second.
_GATHER_SECONDS = 0.2
_LONGEST_SLEEP_SECONDS = 30
# A tick whose many writes each run into a time limit takes minutes.
_HUNG_SECONDS = 1800
_MOST_POSTED = 500
"""Characters of its last word, which goes out with each renewal of the Lease."""


class Runtime:
    def __init__(
        self,
        api: Api,
        auto_scaling: AutoScaling,
        priority_map: PriorityMap,
        price_source: PriceSource,
        queue: Queue | None,
        monitor: Monitor,
        settings: Settings,
    ) -> None:
        self._api, self._priority_map, self._monitor, self._settings = api, priority_map, monitor, settings
        self._threads = threads = Threads()
        self._react_wanted, self._tick_wanted = threads.changed.listener(), threads.changed.listener()
        self._lease = Lease(api, f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}")
        self._outlook = Outlook(api, auto_scaling, priority_map, price_source, threads)
        self._inbox = Inbox(queue, threads, self._on_notices) if queue else None
        self._ledger, self._adviser = Ledger(StateStore(api), settings), Adviser(settings, threads)
        write = partial(carry_out, api=api, auto_scaling=auto_scaling, priority_map=priority_map)
        self._writer = Writer(write, self._may_act, monitor.wrote, threads)
        self._status, self._ticked_at = "", time.monotonic()

    def run(self) -> None:
        """Until stop is called. Whatever is under way is left in the state for the next holder of the Lease."""
        threads = self._threads
        lease_keeper = threads.start(self._keep_lease)
        threads.start(partial(self._monitor.run, threads.stopping))
        self._outlook.start(self._may_act)
        self._writer.start(self._outlook.hurry_groups)
        self._adviser.start()
        if self._inbox:
            self._inbox.start(self._may_act)
        threads.start(partial(self._loop, self._react_wanted, self._react))
        try:
            self._loop(self._tick_wanted, self._tick)
        finally:
            threads.stop()
            lease_keeper.join()
            self._writer.finish()
            if self._settings.standalone and self._settings.mode is Mode.ON:
                hand_back(self._api, self._priority_map, self._outlook.groups[0], lambda: self._lease.held)
            with suppress(Unavailable):
                self._lease.release()
        if threads.crash:
            raise threads.crash

    def stop(self) -> None:
        self._threads.stop()

    def _loop(self, wanted: Event, step: Callable[[], float]) -> None:
        """A step returns how long to sleep."""
        while not self._threads.stopping.is_set():
            wanted.clear()
            began = time.monotonic()
            try:
                sleep = step()
            except (Unavailable, BadInput) as error:
                self._say(f"Doing nothing without the state: {error}")
                sleep = RETRY_SECONDS
            wanted.wait(min(sleep, _LONGEST_SLEEP_SECONDS))
            self._threads.stopping.wait(max(0, began + _GATHER_SECONDS - time.monotonic()))

    def _react(self) -> float:
        if time.monotonic() - self._ticked_at < _HUNG_SECONDS:
            self._monitor.beat(leading=self._lease.held)
        with self._ledger.lock:
            if not (seen := self._look()):
                return RETRY_SECONDS
            view, state = seen
            if any(time.time() - pod.created_at < RETRY_SECONDS for pod in view.cluster.pending_pods):
                self._adviser.stand_aside()
            if not self._ledger.commit(state, (step := react(view, state, time.time(), self._settings)).state):
                return 0
        self._writer.side_by_side(each for each in step.actions if not isinstance(each, ReadGroups | Replan))
        if ReadGroups() in step.actions:
            self._outlook.ask_for_groups()
        for line in step.news:
            log.warning("%s", line)
        if self._inbox:
            self._inbox.settle(step.settled)
        for notice in step.settled:
            if notice.instance_id in view.cluster.node_of_instance:
                self._monitor.noticed(notice)
        if step.state != state:
            self._tick_wanted.set()
        return max(0, step.wake_at - time.time())

    def _tick(self) -> float:
        self._ticked_at, changes = time.monotonic(), self._outlook.changes
        if not (seen := self._look()):
            return RETRY_SECONDS
        (view, state), now = seen, time.time()
        if view.awaits_groups or view.awaits_prices:
            self._say("Reading the groups" if view.awaits_groups else "Reading prices")
            return RETRY_SECONDS
        if view.pause is not None:
            self._adviser.wake()
        view = replace(view, advice=self._adviser.advice, planner_rests_until=self._adviser.rests_until(changes))
        step = tick(view, state, now, self._settings)
        snapshot = view.snapshot(step.state, now).as_paid(self._settings)
        if self._settings.mode is Mode.ON:
            snapshot = snapshot.with_state(with_savings(state.move, snapshot))
        if not self._ledger.commit(state, snapshot.state):
            return 0
        self._say(step.status)
        for line in step.news:
            log.warning("%s", line)
        self._monitor.ticked(snapshot, view.advice, groups_read_at=view.groups_read_at, paused=view.pause is not None)
        if ReadGroups() in step.actions:
            self._outlook.ask_for_groups()
        if Replan() in step.actions:
            self._adviser.ask(snapshot, changes)
        if self._writer.in_turn(each for each in step.actions if not isinstance(each, ReadGroups | Replan)):
            # Before the next tick, which must not take a node that we ended for one that has failed.
            logging_failure(self._outlook.read_groups)
        return max(0, step.wake_at - time.time())

    def _on_notices(self) -> None:
        self._adviser.stand_aside()
        self._react_wanted.set()

    def _look(self) -> tuple[View, State] | None:
        if not self._lease.held:
            self._ledger.forget()
            self._say("Waiting for the Lease")
            return None
        state = self._ledger.state()
        if isinstance(view := self._outlook.view(self._ledger.loaded_at), str):
            self._say(view)
            return None
        return replace(view, notices=self._inbox.notices() if self._inbox else None), state

    def _may_act(self) -> bool:
        return self._lease.held and not self._threads.stopping.is_set()

    def _keep_lease(self) -> None:
        while not self._threads.stopping.is_set():
            held = self._lease.held
            logging_failure(partial(self._lease.renew, self._bulletin()))
            if held != self._lease.held:
                self._threads.changed.set()
            self._threads.stopping.wait(RENEW_SECONDS)

    def _bulletin(self) -> Bulletin:
        settings = self._settings
        return Bulletin(
            version=__version__,
            mode=settings.mode,
            # It can name every node, and shorten would split the whole of it.
            doing=shorten(self._status[: 2 * _MOST_POSTED], _MOST_POSTED, placeholder=" ..."),
            on_demand_discount=settings.on_demand_discount,
            node_usd_per_hour=settings.node_usd_per_hour,
        )

    def _say(self, status: str) -> None:
        if status and status != self._status:
            self._status = status
            log.info("%s", status)
