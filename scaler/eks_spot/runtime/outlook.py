"""Keeping the scaler's view of Kubernetes, the groups and prices current."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from threading import Event, Lock
from typing import Any

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.controller import View
from eks_spot.controller.move import GROUPS_STALE_SECONDS
from eks_spot.kube.api import Api
from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.kube.pause import watch_pause
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.watch import Watch
from eks_spot.model.cluster import Cluster
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.prices import Prices
from eks_spot.runtime.threads import Bell, Threads

log = logging.getLogger(__name__)

PriceSource = Callable[[Sequence[Group], float], Prices]

_PRICE_SECONDS = 60
_LEAST_SECONDS_BETWEEN_READS = 2


class Outlook:
    def __init__(
        self, api: Api, auto_scaling: AutoScaling, priority_map: PriorityMap, prices: PriceSource, threads: Threads
    ) -> None:
        self.groups: tuple[Sequence[Group], float] = ((), -math.inf)
        """With the time at which that read began."""
        self._auto_scaling, self._price_source, self._threads = auto_scaling, prices, threads
        self._cluster_changed = Bell(threads.changed)
        self._watches = [
            Watch(api, each.path, each.wire_type, each.read, self._cluster_changed) for each in KINDS.values()
        ]
        self._priorities, self._pause = priority_map.watch(threads.changed), watch_pause(api, threads.changed)
        self._every_watch: list[Watch[Any]] = [*self._watches, self._priorities, self._pause]
        self._groups_wanted, self._prices_wanted = Event(), Event()
        self._groups_lock, self._cluster_lock = Lock(), Lock()
        self._groups_asked_at, self._group_changes = -math.inf, 0
        self._prices: Prices | None = None
        self._cluster, self._cluster_as_of = Cluster(), -1

    def start(self, leads: Callable[[], bool]) -> None:
        for watch in self._every_watch:
            self._threads.start(partial(watch.run, self._threads.stopping))
        self._threads.serve(self._groups_wanted, self.read_groups)
        self._threads.serve(self._prices_wanted, lambda: self._read_prices() if leads() else None, _PRICE_SECONDS)

    def view(self, leading_since: float) -> View | str:
        """Or why there is none."""
        groups, groups_read_at = self.groups
        # In the end it goes on without AWS, since a move that was left half done must still be undone.
        patient = time.time() - leading_since <= GROUPS_STALE_SECONDS
        if behind := [watch.path for watch in self._every_watch if not watch.current]:
            return f"Doing nothing until {behind[0]} is in sync"
        if awaits_groups := groups_read_at < leading_since and patient:
            self.ask_for_groups()
        priorities = next(iter(self._priorities.objects()), None)
        return View(
            cluster=self._current_cluster(),
            groups=groups,
            groups_read_at=groups_read_at,
            awaits_groups=awaits_groups,
            prices=self._prices or Prices(),
            awaits_prices=self._prices is None and patient,
            priorities=priorities.text if priorities else None,
            tiers=priorities.tiers if priorities else "",
            advice=None,
            pause=next(iter(self._pause.objects()), None),
        )

    @property
    def changes(self) -> int:
        """How many the cluster and the groups have had."""
        return self._cluster_changed.rings + self._group_changes

    def ask_for_groups(self) -> None:
        if time.monotonic() - self._groups_asked_at > _LEAST_SECONDS_BETWEEN_READS:
            self._groups_asked_at = time.monotonic()
            self._groups_wanted.set()

    def hurry_groups(self) -> None:
        """After a write to one. Requests that come during a read are served by one more."""
        self._groups_wanted.set()

    def read_groups(self) -> None:
        began = time.time()
        groups = self._auto_scaling.groups()
        with self._groups_lock:
            before, read_at = self.groups
            if began > read_at:
                self.groups = groups, began
                self._group_changes += groups != before
        if self._prices is None or {group.types for group in groups} != {group.types for group in before}:
            self._prices_wanted.set()
        self._threads.changed.set()

    def _current_cluster(self) -> Cluster:
        """The same object until something changes, so that its indexes are built once."""
        with self._cluster_lock:
            if (changes := self._cluster_changed.rings) != self._cluster_as_of:
                self._cluster = cluster_of(each for watch in self._watches for each in watch.objects())
                self._cluster_as_of = changes
            return self._cluster

    def _read_prices(self) -> None:
        groups, read_at = self.groups
        if not math.isfinite(read_at):
            return
        try:
            prices = self._price_source(groups, time.time())
        except BadInput as error:
            log.warning("Going without prices: %s", error)
            prices = Prices()
        if prices != self._prices:
            self._prices = prices
            self._threads.changed.set()
