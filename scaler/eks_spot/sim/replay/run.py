"""One policy's way through a trace."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from eks_spot.model.comparison import Outcome
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.trace import Conditions
from eks_spot.scheduling.scoring import Scoring
from eks_spot.sim.autoscaler_loop import AutoscalerLoop
from eks_spot.sim.replay.market import Market
from eks_spot.sim.replay.meter import Meter
from eks_spot.sim.replay.policies import Setup
from eks_spot.sim.replay.scaler import DozingScaler
from eks_spot.sim.replay.workloads import Workloads, empty_cluster
from eks_spot.sim.world import World

_SCAN_SECONDS, _LOOP_SECONDS = 10, 1
_CACHE_SECONDS = 60


class Run(World):
    def __init__(self, conditions: Conditions, setup: Setup, scoring: Scoring) -> None:
        start = Snapshot(
            now=conditions.start, cluster=empty_cluster(), groups=setup.groups, prices=conditions.prices[0][1]
        )
        super().__init__(start, setup.settings)
        self.kubernetes.scoring = scoring
        self._start, self._seconds, self._autoscaler = conditions.start, conditions.seconds, setup.autoscaler
        self._loop = AutoscalerLoop(self)
        self._loop.cache_seconds, self._loop.cleans_up = _CACHE_SECONDS, True
        self._loop.counts_others_requests = False
        self._scaler = DozingScaler(self, setup.moves) if setup.ranks else None
        if self._scaler:
            self._loop.before_buying = self._scaler.rank
        self.queue = [] if setup.ranks else None
        self._market = Market(self, conditions, self._on_notice)
        self._workloads = Workloads(conditions.trace, self.kubernetes, self.clock, protects_jobs=not setup.moves)
        self._meter = Meter(self, self._workloads, self._seconds)
        self._scanned: object = None
        self._scanned_at, self._unschedulable = -math.inf, set[str]()
        self._doomed: set[str] = set()
        self._last = start.cluster
        """Before the trace's last pods end."""

    def outcome(self, on_progress: Callable[[float], None]) -> Outcome:
        clock, end = self.clock, self._start + self._seconds
        while (now := clock.now) < end:
            self._workloads.restart_jobs()
            self.cloud.reconcile()
            self.kubernetes.reconcile()
            wake_at = min(self._scaler.step() if self._scaler else math.inf, self._scan_if_due())
            self._meter.look()
            on_progress((now - self._start) / self._seconds)
            self._last = self.kubernetes.cluster()
            clock.advance(min(end, wake_at))
            self._meter.count(now)
        on_progress(1)
        return self._figures()

    def _scan_if_due(self) -> float:
        """A loop starts for a pod that has just found no node, after a scale-up, and otherwise every ten seconds."""
        now, loop = self.clock.now, self._loop
        unschedulable = {pod.uid for pod in self.kubernetes.cluster().pending_pods if pod.unschedulable}
        prompted = loop.added_at == self._scanned_at or not unschedulable <= self._unschedulable
        due_at = self._scanned_at + (_LOOP_SECONDS if prompted else _SCAN_SECONDS)
        if self._scanned == self._seen_by_a_scan():
            due_at = max(due_at, loop.quiet_until)
        if now < due_at:
            return due_at
        self._scanned, self._scanned_at, self._unschedulable = self._seen_by_a_scan(), now, unschedulable
        loop.scan(self._autoscaler)
        return (
            now + _LOOP_SECONDS
            if self._scanned != self._seen_by_a_scan()
            else max(now + _SCAN_SECONDS, loop.quiet_until)
        )

    def _seen_by_a_scan(self) -> object:
        return self.kubernetes.revision(), list(self.cloud.groups.values())

    def _on_notice(self, instance_id: str) -> None:
        kubernetes = self.kubernetes
        if node := kubernetes.cluster().node_of_instance.get(instance_id):
            self._doomed.add(node.name)
            if not self._scaler:
                kubernetes.nodes[node.name] = replace(node, cordoned=True)
                for pod in kubernetes.cluster().pods_to_rehome(node.name):
                    kubernetes.evict(pod.uid)

    def _figures(self) -> Outcome:
        kubernetes, meter = self.kubernetes, self._meter
        by_choice = [pod for pod in kubernetes.evicted if pod.node not in self._doomed]
        return Outcome(
            dollars=meter.series.dollars,
            evictions=len(kubernetes.evicted) + len(kubernetes.killed),
            voluntary_evictions=len(by_choice),
            jobs_evicted_by_choice=sum(pod.finishes for pod in by_choice),
            job_hours_lost=self._workloads.seconds_of_work_lost / 3600,
            pending_pod_minutes=meter.pending_pod_seconds / 60,
            downtime_minutes=meter.downtime_seconds / 60,
            launches=len(self.cloud.launched),
            interruptions=len(self._market.interrupted),
            samples=meter.series.samples(),
            last=Snapshot(
                now=self.clock.now,
                cluster=self._last,
                groups=list(self.cloud.groups.values()),
                prices=self.prices,
                state=self.state_map.last_saved,
            ),
            settings=self.settings,
        )
