"""The whole lab, started and stopped as one."""

import signal
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx2
import yaml

from tests.lab import kubelet
from tests.lab.addons import Addons
from tests.lab.autoscaler_pods import AutoscalerPods
from tests.lab.cloud.server import Cloud
from tests.lab.control_plane import ControlPlane
from tests.lab.machines import Machines
from tests.lab.programs import Processes, repeating
from tests.lab.stack import Stack
from tests.lab.workloads import DEPLOYMENTS, PODS, is_ready

_DECLARED_KINDS = {
    "/api/v1": "configmaps serviceaccounts",
    "/apis/apps/v1": "deployments",
    "/apis/policy/v1": "poddisruptionbudgets",
    "/apis/coordination.k8s.io/v1": "leases",
    "/apis/storage.k8s.io/v1": "storageclasses",
    "/apis/rbac.authorization.k8s.io/v1": "roles rolebindings clusterroles clusterrolebindings",
}


@dataclass
class Lab:
    cloud: Cloud
    plane: ControlPlane
    stack: Stack
    processes: Processes
    containers: dict
    problems: list
    """What would have gone wrong on AWS: a node that did not join, a container that died, a call that IAM refused."""

    def group_nodes(self):
        """Every node but the system nodes."""
        return self.plane.items("/api/v1/nodes", labelSelector="!eks.amazonaws.com/nodegroup")

    def launched_groups(self):
        """For each instance launched, in order, its group's name without the suffix."""
        return [name.rpartition("-")[0] for name, _ in self.cloud.auto_scaling.launches if not name.startswith("eks-")]

    def config_map(self, name):
        return self.plane.get(f"/api/v1/namespaces/kube-system/configmaps/{name}")

    def priorities(self):
        """The tiers of group names, highest first."""
        tiers = yaml.safe_load(self.config_map("cluster-autoscaler-priority-expander")["data"]["priorities"])
        return [
            [pattern.strip("^$").rpartition("-")[0] for pattern in tiers[key]] for key in sorted(tiers, reverse=True)
        ]

    def probe_scalers(self):
        """The status that each scaler's liveness probe gets."""
        pods = self.plane.items("/api/v1/namespaces/kube-system/pods")
        probes = [
            (kubelet.address_of(pod), container["livenessProbe"]["httpGet"])
            for pod in filter(is_ready, pods)
            for container in pod["spec"]["containers"]
            if container["name"] == "scaler"
        ]
        return [
            httpx2.get(f"http://{address}:{probe['port']}{probe['path']}", trust_env=False).status_code
            for address, probe in probes
        ]

    def complaints(self):
        """Refusals and lost watches in the containers' logs. There are some while rights are being withdrawn."""
        return [
            line
            for line in self.processes.logs("*scaler-*").splitlines()
            if "forbidden" in line or "Lost track" in line
        ]

    def left_in_kubernetes(self, *prefixes):
        return [
            (kind, name)
            for api, kinds in _DECLARED_KINDS.items()
            for kind in kinds.split()
            for item in self.plane.items(f"{api}/{kind}")
            if (name := item["metadata"]["name"]).startswith(prefixes)
        ]

    def deploy(self, deployment):
        self.plane.create(DEPLOYMENTS, deployment)
        self.wait_for_ready(deployment["metadata"]["name"], deployment["spec"]["replicas"])

    def scale(self, name, replicas):
        self.plane.patch(f"{DEPLOYMENTS}/{name}", {"spec": {"replicas": replicas}})
        self.wait_for_ready(name, replicas)

    @contextmanager
    def autoscaler_paused(self):
        """For a few seconds at most, or the real one loses its Lease."""
        (autoscaler,) = (child for name, child in self.containers.items() if name.startswith("cluster-autoscaler-"))
        autoscaler.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            autoscaler.send_signal(signal.SIGCONT)

    def wait_for_ready(self, name, replicas):
        def ready():
            return sum(map(is_ready, self.plane.items(PODS, labelSelector=f"app={name}")))

        self.wait_for(f"{replicas} ready pods of {name}", lambda: ready() == replicas)

    def wait_for(self, what, condition, seconds=180):
        def checked():
            assert not self.problems, self.problems
            return condition()

        try:
            return self.plane.wait_for(what, checked, seconds)
        except TimeoutError as error:
            error.add_note(
                f"The logs are in {self.processes.folder}. The scalers':\n{self.processes.logs('scaler-*')[-4000:]}"
            )
            raise


@contextmanager
def running_lab(folder):
    with ExitStack() as cleanup:
        processes, problems = Processes(folder / "logs"), []
        cleanup.callback(processes.stop)
        plane = ControlPlane(folder, processes)
        plane.start()
        cloud = Cloud(plane)
        cleanup.callback(cloud.stop)
        cloud.gate.problems = problems
        stack = Stack(folder, cloud, plane)
        cleanup.enter_context(stack.aws_provider(processes))

        pods = AutoscalerPods(folder, cloud, plane, processes, problems)
        for part in (Machines(cloud, plane, problems), Addons(cloud, plane), pods):
            cleanup.enter_context(repeating(part.reconcile, problems))
        yield Lab(cloud, plane, stack, processes, pods.running, problems)
