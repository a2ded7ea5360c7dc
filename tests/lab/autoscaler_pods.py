"""Runs the containers of the autoscaler's and scaler's pods, with their arguments, environment and service account."""

import os
import signal
from functools import partial

from tests.lab import kubelet
from tests.lab.cloud import backends
from tests.lab.iam import roles
from tests.lab.programs import autoscaler_command, python_module, terminate
from tests.lab.workloads import is_ready
from tests.loopback import OFFLINE

_NAMESPACE = "kube-system"
_PODS = f"/api/v1/namespaces/{_NAMESPACE}/pods"
_ACCOUNTS = f"/api/v1/namespaces/{_NAMESPACE}/serviceaccounts"
_AUTOSCALER_IMAGE = "registry.k8s.io/autoscaling/cluster-autoscaler:"


class AutoscalerPods:
    def __init__(self, folder, cloud, plane, processes, problems):
        self._cloud, self._plane, self._processes, self._problems = cloud, plane, processes, problems
        self._folder = folder
        self._arrival, self._injected = {}, {}
        self.running = {}
        """By container. One that a test kills is restarted; any other exit is a problem."""

    def reconcile(self):
        pods = self._plane.items(_PODS, labelSelector="app.kubernetes.io/name in (cluster-autoscaler,eks-spot)")
        for pod in pods:
            if pod["metadata"]["uid"] not in self._injected:
                account = self._plane.get(f"{_ACCOUNTS}/{pod['spec']['serviceAccountName']}")["metadata"]
                self._injected[pod["metadata"]["uid"]] = roles.injected(self._cloud.eks, account)
        wanted = self._containers([pod for pod in pods if is_ready(pod)])
        for name in self.running.keys() - wanted.keys():
            terminate(self.running.pop(name))
        # As under a kubelet, a pod is only gone once its containers have exited.
        for pod in pods:
            if is_ready(pod) != ("finalizers" in pod["metadata"]):
                finalizers = ["lab.example/running"] if is_ready(pod) else None
                self._plane.api.patch(
                    f"{_PODS}/{pod['metadata']['name']}",
                    json={"metadata": {"finalizers": finalizers}},
                    headers={"Content-Type": "application/merge-patch+json"},
                )
        for name, (pod, container) in wanted.items():
            child = self.running.get(name)
            if child and child.poll() not in (None, -signal.SIGKILL):
                self._problems.append(f"{name} exited with {child.returncode}: {self._processes.logs(name)[-2000:]}")
            if child is None or child.poll() is not None:
                self.running[name] = self._start(name, pod, container)

    def _containers(self, pods):
        for pod in pods:
            self._arrival.setdefault(pod["metadata"]["name"], len(self._arrival))
        pods.sort(key=lambda pod: self._arrival[pod["metadata"]["name"]])
        # Autoscalers go by their host name in the election, so two on one machine would both lead.
        first = next((pod for pod in pods if any(map(_is_autoscaler, pod["spec"]["containers"]))), None)
        return {
            f"{container['name']}-{pod['metadata']['name'][-5:]}": (pod, container)
            for pod in pods
            for container in pod["spec"]["containers"]
            if pod is first or not _is_autoscaler(container)
        }

    def _start(self, name, pod, container):
        kubeconfig = self._plane.kubeconfig_of(_NAMESPACE, pod["spec"]["serviceAccountName"])
        # Nothing that only the lab's own environment has, such as a region, reaches a container.
        environment = {key: value for key, value in OFFLINE.items() if "REGION" not in key and "ACCESS_KEY" not in key}
        environment |= {"PATH": os.environ["PATH"], "KUBECONFIG": str(kubeconfig), "AWS_ENDPOINT_URL": self._cloud.url}
        environment |= self._credentials(name, pod)
        variables, root = kubelet.variables_of(pod, container), self._folder / "containers" / name
        arguments = [kubelet.expanded(each, variables) for each in container["args"]]
        for path in kubelet.mount_config_maps(self._plane, pod, container, root):
            arguments = [each.replace(f"={path}/", f"={root}{path}/") for each in arguments]
        return self._processes.start(name, [*self._program(container, kubeconfig), *arguments], environment | variables)

    def _program(self, container, kubeconfig):
        if not _is_autoscaler(container):
            self._check_pullable(container["image"])
            return python_module("eks_spot")
        if container.get("command") != ["/cluster-autoscaler"]:
            self._problems.append("the autoscaler's image has no entry point; its container needs a command")
        return autoscaler_command(self._folder, kubeconfig, self._cloud.url, backends.REGION)

    def _credentials(self, name, pod):
        """The container's name is its access key."""
        with self._cloud.lock:
            try:
                role = roles.assumed_role(self._cloud.eks, self._injected[pod["metadata"]["uid"]])
            except roles.NoCredentials as reason:
                self._problems.append(f"{name} gets no AWS credentials: {reason}")
                return {}
            self._cloud.gate.admit(name, role, partial(roles.policies_of, role))
        return {"AWS_ACCESS_KEY_ID": name, "AWS_SECRET_ACCESS_KEY": OFFLINE["AWS_SECRET_ACCESS_KEY"]}

    def _check_pullable(self, image):
        with self._cloud.lock:
            pushed = {
                f"{each.uri}@{one.get_image_digest()}"
                for each in backends.ecr().repositories.values()
                for one in each.images
            }
        if ".dkr.ecr." in image and image not in pushed:
            self._problems.append(f"{image} is not in ECR, which has {pushed}")


def _is_autoscaler(container):
    return container["image"].startswith(_AUTOSCALER_IMAGE)
