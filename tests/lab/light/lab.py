"""The light lab, started and stopped as one."""

import json
import os
import re
import signal
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from eks_spot import manifests
from eks_spot.model import keys
from eks_spot.model.cluster import Mark
from eks_spot.model.settings import Mode
from tests.lab.control_plane import KUBERNETES_VERSION, ControlPlane
from tests.lab.light.cloud import AUTOSCALER, SCALER, Cloud
from tests.lab.light.loading import start_loaded
from tests.lab.light.machines import NODES, Machines, instance_of
from tests.lab.light.scaler import Scaler
from tests.lab.light.snapshot import Snapshot
from tests.lab.model_autoscaler import CACHES
from tests.lab.programs import Processes, autoscaler_command, python_module, repeating, wait_for
from tests.lab.workloads import ALL_PODS, DEPLOYMENTS, Availability, is_daemon, is_ready
from tests.loopback import OFFLINE

STATE = f"/api/v1/namespaces/{keys.NAMESPACE}/configmaps/{keys.STATE_CONFIG_MAP}"
RELEASED = "eks-spot/released"
_STATUS = f"/api/v1/namespaces/{keys.NAMESPACE}/configmaps/cluster-autoscaler-status"
_OUR_TAINTS = "status-taint.cluster-autoscaler.kubernetes.io/eks-spot-"
_MAX_NODES = 1000


class Moves(NamedTuple):
    started: int
    undone: int


@contextmanager
def running_light_lab(folder, snapshot_folder, scoring="default", *, hook=False, boot_seconds=0, load=start_loaded):
    """The snapshot's cluster and groups, and the product's rights. No autoscaler or scaler runs yet."""
    snapshot, folder = Snapshot(Path(snapshot_folder)), Path(folder).resolve()
    with ExitStack() as cleanup:
        processes = Processes(folder / "logs")
        cleanup.callback(processes.stop)
        plane = ControlPlane(folder, processes)
        load(plane, snapshot.objects, scoring)
        rights = manifests.access(manifests.cluster_rules(KUBERNETES_VERSION, Mode.ON), Mode.ON)
        for manifest in [*rights, *manifests.records(Mode.ON)]:
            if not plane.get(f"{plane.collection_of(manifest)}/{manifest['metadata']['name']}"):
                plane.add(manifest)
        cloud = Cloud(snapshot)
        cleanup.callback(cloud.stop)
        cloud.boot_seconds = boot_seconds
        if hook:
            cloud.add_termination_hook()
        lab = LightLab(folder, snapshot, plane, cloud, processes)
        cleanup.enter_context(repeating(lab.machines.reconcile, lab.problems))
        cleanup.callback(lambda: lab.availability and lab.availability.stop())
        yield lab


class LightLab:
    def __init__(self, folder, snapshot, plane, cloud, processes):
        self.plane, self.cloud, self.processes = plane, cloud, processes
        self.machines = Machines(cloud, plane, snapshot.region)
        self.scalers, self.problems = [], cloud.gate.problems
        self.availability = None
        """Of every workload that had a ready pod when the first scaler started."""
        self._folder, self.snapshot, self._autoscaler = folder, snapshot, None
        snapshot.market.write(folder / "prices.csv")

    def start_autoscaler(self, unneeded_seconds=600, *, caches=False, quotas=False, mode=Mode.ON, flags=()):
        """With `caches`, the model reads the groups once a minute, as the real one always does.

        If `unneeded_seconds` is None, the timers are left as the product has them.
        """
        waits = {} if unneeded_seconds is None else _waits(unneeded_seconds)
        kubeconfig = self.plane.kubeconfig_of(keys.NAMESPACE, keys.AUTOSCALER)
        command = [
            *autoscaler_command(self._folder, kubeconfig, self.cloud.url, self.snapshot.region),
            *manifests.autoscaler_args(self.snapshot.cluster, mode, _MAX_NODES, waits, quotas),
            *flags,
        ]
        environment = self.environment(AUTOSCALER, kubeconfig) | ({CACHES: "1"} if caches else {})
        self._autoscaler = self.processes.start("autoscaler", command, environment)
        return self._autoscaler

    def autoscaler_has_looped(self):
        return "autoscalerStatus: Running" in (self.plane.get(_STATUS) or {}).get("data", {}).get("status", "")

    def start_scaler(self, *flags, preset="eager", server=None, account=keys.AUTOSCALER, queue=False):
        """`server` stands between it and the API server."""
        self.availability = self.availability or Availability(self.plane, ALL_PODS)
        scaler = Scaler(f"scaler-{len(self.scalers) + 1}", self._folder, self.plane, self.processes, server, account)
        usual = ["--cluster", self.snapshot.cluster, "--mode", "on", "--preset", preset]
        usual += ["--queue", self.cloud.queue.url] if queue else []
        command = [*python_module("eks_spot"), "run", *usual, "--prices", self._folder / "prices.csv", *flags]
        scaler.start(command, self.environment(SCALER, scaler.kubeconfig))
        self.scalers.append(scaler)
        return scaler

    def restart_api_server(self):
        with self.machines.lock:
            self.plane.restart_api_server()

    def deploy(self, deployment):
        """In the default namespace. Returns once all its pods are ready."""
        self.plane.create(DEPLOYMENTS, deployment)
        name, replicas = deployment["metadata"]["name"], deployment["spec"]["replicas"]
        self.wait_for(f"the pods of {name}", lambda: sum(map(is_ready, self.pods(f"app={name}"))) == replicas)

    def nodes(self):
        return {node["metadata"]["name"]: node for node in self.plane.items(NODES)}

    def pods(self, labels=""):
        """Of every namespace, but none of a DaemonSet."""
        return [pod for pod in self.plane.items(ALL_PODS, labelSelector=labels) if not is_daemon(pod)]

    def stored(self, field):
        """From the state ConfigMap, if that can be read."""
        try:
            return json.loads((self.plane.get(STATE) or {}).get("data", {}).get(keys.STATE_KEY, "")).get(field)
        except json.JSONDecodeError:
            return None

    def move(self):
        return self.stored("move")

    def log(self):
        """Every scaler's lines, in order of time."""
        return "\n".join(sorted(self.processes.logs("scaler-*").splitlines(), key=_time_of))

    def moves(self):
        # A move that is being undone may say so more than once.
        logs = self.log().split("Starting a move")[1:]
        return Moves(len(logs), sum("Undoing the move" in each for each in logs))

    def unsettled(self):
        """The first sign that a move is under way or has left something behind, or None."""
        return next(self._signs(), None)

    def went_dark(self):
        """The workloads that were ever without a ready pod. It ends the record."""
        return sorted(name for name, fewest in self.availability.finish()[0].items() if not fewest)

    def terminated_twice(self):
        calls = (call for call in self.cloud.calls if call.action == "TerminateInstanceInAutoScalingGroup")
        return [key for key, count in Counter(call.query["InstanceId"] for call in calls).items() if count > 1]

    def check(self):
        """Fails if a part of the lab has, or if a scaler has exited with an error."""
        self.plane.check()
        assert not self.problems, self.problems
        for scaler in self.scalers:
            assert scaler.process.poll() in (None, 0, -signal.SIGKILL), scaler.log()[-4000:]
        if self._autoscaler:
            assert self._autoscaler.poll() is None, self.processes.logs("autoscaler")[-4000:]

    def wait_for(self, what, condition, seconds=120):
        try:
            return wait_for(what, lambda: self.check() or condition(), seconds)
        except TimeoutError as error:
            error.add_note(f"Unsettled: {self.unsettled()}. Logs: {self.processes.folder}\n{self.log()[-4000:]}")
            raise

    def wait_until_settled(self, seconds=180):
        self.wait_for("the cluster to settle", lambda: not self.unsettled(), seconds)

    def _signs(self):
        # The cheap ones come first, since a big cluster is asked often.
        if self.move():
            yield "a move is under way"
        if "No move" not in self.log().rpartition("Starting a move")[2]:
            yield "the scaler has not said that there is no move"
        nodes, surplus = self.nodes(), self.stored("avoided") or ()
        for name, node in nodes.items():
            if name in surplus and node["metadata"].get("annotations", {}).get(keys.MARKS) == Mark.AVOIDED:
                continue
            tainted = any(taint["key"].startswith(_OUR_TAINTS) for taint in node["spec"].get("taints", []))
            if tainted or keys.MARKS in node["metadata"].get("annotations", {}):
                yield f"{name} has marks"
        pods = self.pods()
        for pod in pods:
            if RELEASED in pod["metadata"].get("annotations", {}):
                yield f"{pod['metadata']['name']} is released"
            if pod["status"]["phase"] == "Pending" or "deletionTimestamp" in pod["metadata"]:
                yield f"{pod['metadata']['name']} is Pending or stopping"
        used = {instance_of(nodes[name]) for pod in pods if (name := pod["spec"].get("nodeName")) in nodes}
        with self.cloud.lock:
            groups = [
                (group, [each.instance_id for each in group.instance_states]) for group in self.cloud.groups.values()
            ]
        for group, instances in groups:
            if group.desired_capacity != len(instances):
                yield f"{group.name} wants {group.desired_capacity} instances and has {len(instances)}"
            if len(instances) > group.min_size and (spare := set(instances) - used):
                yield f"{min(spare)} of {group.name} holds no pod"

    def environment(self, caller, kubeconfig):
        return {
            **OFFLINE,
            **dict.fromkeys(["AWS_REGION", "AWS_DEFAULT_REGION"], self.snapshot.region),
            "AWS_ACCESS_KEY_ID": caller,
            "AWS_ENDPOINT_URL": self.cloud.url,
            "KUBECONFIG": str(kubeconfig),
            "PATH": os.environ["PATH"],
        }


def _waits(unneeded_seconds):
    return {
        "scale-down-unneeded-time": f"{unneeded_seconds}s",
        "scale-down-delay-after-add": f"{unneeded_seconds}s",
        "unremovable-node-recheck-timeout": f"{unneeded_seconds / 2}s",
    }


def _time_of(line):
    """Of a line of text or of JSON."""
    found = re.search(r"\d{4}-\d\d-\d\d.\d\d:\d\d:\d\d.\d{3}", line)
    return re.sub(r"\D", "", found[0]) if found else ""
