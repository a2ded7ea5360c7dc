"""A light lab that holds a large cluster at rest, with the writes that never stop in a real one."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from random import Random

from benchmarks.documents import Document
from benchmarks.footprint import store
from benchmarks.footprint.bulk import node_conditions
from benchmarks.footprint.price_lists import PriceLists
from benchmarks.generated import generate, write
from benchmarks.generated_groups import ZONES
from eks_spot import manifests
from eks_spot.aws.group_descriptions import read_groups
from eks_spot.model import keys
from eks_spot.model.groups import Market
from eks_spot.model.settings import Mode
from tests.lab.light import LightLab, running_light_lab
from tests.lab.light.cloud import SCALER
from tests.lab.light.machines import NODES, instance_of
from tests.lab.light.scaler import Scaler
from tests.lab.model_autoscaler import status_config_map
from tests.lab.programs import repeating
from tests.lab.workloads import PODS

CONFIG_MAPS = f"/api/v1/namespaces/{keys.NAMESPACE}/configmaps"
NOTICES = 15
_DAEMONS_A_NODE = 3
# A kubelet reports its node's status this often when nothing changes, and the autoscaler its own.
_HEARTBEAT_SECONDS, _STATUS_SECONDS = 300, 10
_NO_MOVE_PAYS = "min_saving_usd_per_hour=1000"


class Rig:
    def __init__(self, folder: Path, lab: LightLab) -> None:
        self.folder, self.lab, self.plane, self.cloud = folder, lab, lab.plane, lab.cloud
        self.groups = read_groups({"AutoScalingGroups": lab.snapshot.groups})
        nodes = [item for item in lab.snapshot.objects if item["kind"] == "Node"]
        spot = {each.id for group in self.groups if group.market is Market.SPOT for each in group.instances}
        chosen = Random(0).sample([node for node in nodes if instance_of(node) in spot], NOTICES)
        self.doomed = {node["metadata"]["name"]: instance_of(node) for node in chosen}
        """The instance of each node that is to get a notice."""
        self.node_count, self._to_report = len(nodes), cycle(node["metadata"]["name"] for node in nodes)
        prices = PriceLists(lab.snapshot.market)
        self.cloud.other_services = {"DescribeSpotPriceHistory": prices.spot_history, "GetProducts": prices.products}
        self.cloud.joins = lambda group_name: False

    def arguments(self) -> list[str]:
        usual = ["run", "--cluster", self.lab.snapshot.cluster, "--mode", "on", "--preset", "balanced"]
        return [*usual, "--queue", self.cloud.queue.url, "--set", _NO_MOVE_PAYS]

    def new_scaler(self) -> tuple[Scaler, dict[str, str]]:
        """Not yet started, and its environment."""
        scaler = Scaler(f"scaler-{time.strftime('%H%M%S')}", self.folder, self.plane, self.lab.processes, None)
        return scaler, self.lab.environment(SCALER, scaler.kubeconfig)

    def restore(self) -> None:
        """Undoes what a scaler, since stopped, and its measurement did."""
        with self.lab.machines.lock:
            self.cloud.reset()
            # Of the pods, only those on the nodes that got a notice can have been touched.
            items = self.lab.snapshot.objects
            store.put(self.plane, (x for x in items if x["kind"] != "Pod" or x["spec"]["nodeName"] in self.doomed))
        self.plane.delete(PODS)
        self.plane.delete(f"/apis/coordination.k8s.io/v1/namespaces/{keys.NAMESPACE}/leases/{keys.SCALER_LEASE}")
        for name in (keys.STATE_CONFIG_MAP, keys.PRIORITY_CONFIG_MAP, keys.PAUSE_CONFIG_MAP):
            self.plane.delete(f"{CONFIG_MAPS}/{name}")
        for manifest in manifests.records(Mode.ON):
            if not self.plane.get(f"{self.plane.collection_of(manifest)}/{manifest['metadata']['name']}"):
                self.plane.add(manifest)

    @contextmanager
    def watching(self, path: str, seconds: int, **selectors: str) -> Iterator[Iterator[Document]]:
        """Each object as it changes from now on, for that long."""
        version = self.plane.get(f"{path}?limit=1")["metadata"]["resourceVersion"]
        params = {"watch": "true", "resourceVersion": version, "timeoutSeconds": seconds, **selectors}
        with self.plane.api.stream("GET", path, params=params, timeout=seconds + 30) as reply:
            yield (json.loads(line)["object"] for line in reply.raise_for_status().iter_lines())

    def report_a_node(self) -> None:
        status = {"conditions": node_conditions(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")}
        self.plane.patch(f"{NODES}/{next(self._to_report)}/status", {"status": status})

    def report_the_autoscaler(self) -> None:
        status = status_config_map(self.groups, lambda group: "NoActivity")
        if not self.plane.api.put(f"{CONFIG_MAPS}/{keys.AUTOSCALER_STATUS_CONFIG_MAP}", json=status).is_success:
            self.plane.create(CONFIG_MAPS, status)


@contextmanager
def running_rig(folder: Path, nodes: int, pods: int) -> Iterator[Rig]:
    """The counts include the system nodes and the DaemonSets' pods."""
    least_nodes, least_pods = NOTICES + len(ZONES), (_DAEMONS_A_NODE + 1) * nodes
    if nodes < least_nodes or pods < least_pods:
        raise ValueError(
            f"there are {nodes} nodes and {pods} pods; give at least {least_nodes} nodes, with 4 pods each"
        )
    counts = {"nodes": nodes - len(ZONES), "pods": pods - _DAEMONS_A_NODE * nodes, "workloads": nodes}
    snapshot = write(folder / "snapshot", generate("mixed", **counts, seed=1))
    with ExitStack() as cleanup:
        lab = cleanup.enter_context(running_light_lab(folder, snapshot, hook=True, load=store.load))
        rig = Rig(folder, lab)
        rig.report_the_autoscaler()
        cleanup.enter_context(repeating(rig.report_a_node, lab.problems, _HEARTBEAT_SECONDS / nodes))
        cleanup.enter_context(repeating(rig.report_the_autoscaler, lab.problems, _STATUS_SECONDS))
        yield rig
