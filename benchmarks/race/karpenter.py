"""A scenario under the real Karpenter, with its kwok provider."""

import json
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import httpx2
import yaml

from benchmarks.lab_runs import wait_for_quiet
from benchmarks.race.results import Outcome
from benchmarks.race.translation import FINALIZER, MARKET_LABEL, NODE_CLASS, POOL_LABEL, Translation, node_claim
from benchmarks.race.watching import Meter, counted, created
from eks_spot.model import keys
from tests.lab.control_plane import ControlPlane
from tests.lab.light.loading import start_loaded
from tests.lab.light.machines import NODES
from tests.lab.light.snapshot import Snapshot
from tests.lab.programs import Processes, free_port, installed
from tests.lab.workloads import ALL_PODS, PODS, Availability, is_daemon, is_ready
from tests.loopback import OFFLINE

_POOLS, _CLAIMS = "/apis/karpenter.sh/v1/nodepools", "/apis/karpenter.sh/v1/nodeclaims"
_DISRUPTION = "karpenter_voluntary_disruption"
_QUIET_SECONDS = 60
_NOMINATED_SECONDS = 25
"""A node that was picked for a pod is no candidate for 20."""
_FRUITLESS_SEARCHES = 3
_NUDGE = {
    "metadata": {"generateName": "nudge-"},
    "spec": {"schedulingGates": [{"name": "never"}], "containers": [{"name": "main", "image": "app"}]},
}


def run_karpenter(policy: str, scenario: Path, folder: Path, scoring: str, minutes: int, stopping: Event) -> Outcome:
    translation = Translation(Snapshot(scenario))
    with ExitStack() as cleanup:
        processes = Processes(folder / "logs")
        cleanup.callback(processes.stop)
        plane = ControlPlane(folder, processes)
        start_loaded(plane, translation.objects(), scoring)
        _hand_over(plane, translation, policy)
        availability, loaded = Availability(plane, ALL_PODS), created(plane, "nodes")
        cleanup.callback(availability.stop)
        karpenter = _Karpenter(folder, plane, processes, translation)
        meter = Meter({"karpenter": karpenter.process})
        seconds, unsettled = wait_for_quiet(
            lambda: meter.noting(karpenter.unsettled()), _QUIET_SECONDS, minutes, stopping, karpenter.has_given_up
        )
        fewest, evictions = availability.finish()
        labels = [node["metadata"]["labels"] for node in plane.items(NODES, labelSelector=POOL_LABEL)]
        priced_by = (keys.INSTANCE_TYPE_LABEL, keys.ZONE_LABEL, MARKET_LABEL)
        return Outcome(
            cost=sum(translation.price(*(each[key] for key in priced_by)) for each in labels),
            evictions=evictions,
            launches=created(plane, "nodes") - loaded,
            dark=sorted(name for name, ready in fewest.items() if not ready),
            seconds=round(seconds),
            used=meter.used,
            unsettled=unsettled,
            notes={
                "nodes": len(labels),
                "eviction_requests": created(plane, "pods", "eviction"),
                "search_timeouts": karpenter.count("consolidation_timeouts_total"),
                "drifted": karpenter.count("decisions_total", reason="drifted"),
            },
        )


def _hand_over(plane: ControlPlane, translation: Translation, policy: str) -> None:
    for path in sorted(installed("karpenter").resolve().with_name("crds").glob("*.yaml")):
        plane.add(yaml.safe_load(path.read_bytes()))
    for path in (_POOLS, _CLAIMS, f"/apis/{NODE_CLASS['apiVersion']}/kwoknodeclasses"):
        plane.wait_for("Karpenter's kinds", lambda path=path: plane.api.get(path).is_success)
    plane.create(path, NODE_CLASS)
    for pool in [plane.create(_POOLS, each) for each in translation.node_pools(policy)]:
        for node in plane.items(NODES, labelSelector=f"{POOL_LABEL}={pool['metadata']['name']}"):
            name, claim = node["metadata"]["name"], node_claim(node, pool)
            plane.create(_CLAIMS, claim)
            plane.patch(f"{_CLAIMS}/{name}/status", {"status": claim["status"]})
            plane.patch(f"{NODES}/{name}", {"metadata": {"finalizers": [FINALIZER]}})


class _Karpenter:
    def __init__(self, folder: Path, plane: ControlPlane, processes: Processes, translation: Translation) -> None:
        self._plane, self._port = plane, free_port()
        self._nodes: set[str] = set()
        self._searches_before: int | None = None
        (types := folder / "instance-types.json").write_text(json.dumps(translation.instance_types()))
        environment = {
            "KUBECONFIG": str(plane.kubeconfig),
            "DISABLE_LEADER_ELECTION": "true",
            "FEATURE_GATES": "SpotToSpotConsolidation=true",
            "INSTANCE_TYPES_FILE_PATH": str(types),
            "METRICS_PORT": str(self._port),
            "HEALTH_PROBE_PORT": str(free_port()),
        }
        self.process = processes.start("karpenter", [installed("karpenter")], OFFLINE | environment)
        plane.programs["karpenter"] = self.process

    def unsettled(self) -> str | None:
        self._plane.check()
        if sign := self._sign():
            self._searches_before = None
        return sign

    def has_given_up(self, seconds_of_quiet: float) -> bool:
        """After a search that finds nothing it rests for five minutes, unless a pod goes. So one does."""
        if seconds_of_quiet < _NOMINATED_SECONDS:
            return False
        self._plane.delete(f"{PODS}/{self._plane.create(PODS, _NUDGE)['metadata']['name']}")
        searches = self.count("decision_evaluation_duration_seconds_count", consolidation_type="single")
        if self._searches_before is None:
            self._searches_before = searches
        return searches - self._searches_before >= _FRUITLESS_SEARCHES

    def count(self, name: str, **labels: str) -> int:
        reply = httpx2.get(f"http://127.0.0.1:{self._port}/metrics", trust_env=False, timeout=60)
        return counted(reply.raise_for_status().text, f"{_DISRUPTION}_{name}", **labels)

    def _sign(self) -> str | None:
        # The cheap ones come first, since a big cluster is asked often.
        nodes = {node["metadata"]["name"]: node for node in self._plane.items(NODES, labelSelector=POOL_LABEL)}
        before, self._nodes = self._nodes, set(nodes)
        if before != self._nodes:
            return "nodes have come or gone"
        for name, node in nodes.items():
            tainted = any(each["key"].startswith("karpenter.sh/") for each in node["spec"].get("taints", []))
            if tainted or not is_ready(node):
                return f"{name} is starting or being removed"
        if len(self._plane.items(_CLAIMS)) != len(nodes):
            return "the nodes and their claims differ"
        for pod in self._plane.items(ALL_PODS):
            if not is_daemon(pod) and (pod["status"]["phase"] == "Pending" or "deletionTimestamp" in pod["metadata"]):
                return f"{pod['metadata']['name']} is Pending or stopping"
        return None
