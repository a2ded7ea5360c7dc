"""Runs the containers of the deployed autoscaler's pods, with their own arguments, environment and service account."""

import os

from tests.lab.cloud import backends
from tests.lab.programs import REAL_AUTOSCALER, free_port, python_module, terminate
from tests.lab.workloads import is_ready
from tests.loopback import OFFLINE

_NAMESPACE = "kube-system"
_AUTOSCALER_IMAGE = "registry.k8s.io/autoscaling/cluster-autoscaler:"


class AutoscalerPods:
    def __init__(self, folder, cloud, plane, processes, problems):
        self._cloud, self._plane, self._processes, self._problems = cloud, plane, processes, problems
        self._cloud_config = folder / "cloud-config.ini"
        self._running = {}
        # The real autoscaler ignores AWS_ENDPOINT_URL.
        self._cloud_config.write_text(
            "".join(
                f'[ServiceOverride "{number}"]\nService = {service}\nRegion = {backends.REGION}\n'
                f"URL = {cloud.url}\nSigningRegion = {backends.REGION}\n"
                for number, service in enumerate(["autoscaling", "ec2", "eks"], 1)
            )
        )

    def reconcile(self):
        pods = {
            pod["metadata"]["name"]: pod
            for pod in self._plane.items(f"/api/v1/namespaces/{_NAMESPACE}/pods", labelSelector="!app")
            if is_ready(pod) and any(each["image"].startswith(_AUTOSCALER_IMAGE) for each in pod["spec"]["containers"])
        }
        for name in pods.keys() - self._running.keys():
            self._running[name] = self._start(pods[name])
        for name in self._running.keys() - pods.keys():
            for child in self._running.pop(name).values():
                terminate(child)
        for children in self._running.values():
            for name in [name for name, child in children.items() if child.poll() is not None]:
                self._problems.append(
                    f"{name} exited with {children.pop(name).returncode}: {self._processes.logs(name)[-2000:]}"
                )

    def _start(self, pod):
        account = pod["spec"]["serviceAccountName"]
        kubeconfig = self._plane.kubeconfig_of(_NAMESPACE, account)
        # Nothing that only the lab's own environment has, such as a region, reaches a container.
        base = {key: value for key, value in OFFLINE.items() if "REGION" not in key and "ACCESS_KEY" not in key}
        base |= {"PATH": os.environ["PATH"], "KUBECONFIG": str(kubeconfig), "AWS_ENDPOINT_URL": self._cloud.url}
        if self._has_pod_identity(account):
            base |= {key: value for key, value in OFFLINE.items() if "ACCESS_KEY" in key}
        children = {}
        for container in pod["spec"]["containers"]:
            name = f"{container['name']}-{pod['metadata']['name'][-5:]}"
            environment = base | {each["name"]: each["value"] for each in container.get("env", [])}
            children[name] = self._processes.start(
                name, [*self._program(container, kubeconfig), *container["args"]], environment
            )
        return children

    def _program(self, container, kubeconfig):
        if not container["image"].startswith(_AUTOSCALER_IMAGE):
            self._check_pullable(container["image"])
            return python_module("eks_spot")
        if container.get("command") != ["/cluster-autoscaler"]:
            self._problems.append("the autoscaler's image has no entry point; its container needs a command")
        if not REAL_AUTOSCALER:
            return python_module("tests.lab.model_autoscaler")
        return [
            REAL_AUTOSCALER,
            f"--kubeconfig={kubeconfig}",
            f"--cloud-config={self._cloud_config}",
            f"--address=127.0.0.1:{free_port()}",
            "--aws-use-static-instance-list=true",  # the listing would bypass the overrides
        ]

    def _has_pod_identity(self, account):
        children = self._cloud.eks.children
        associations = children["pod-identity-associations"].values()
        associated = any((each["namespace"], each["serviceAccount"]) == (_NAMESPACE, account) for each in associations)
        return associated and "eks-pod-identity-agent" in children["addons"]

    def _check_pullable(self, image):
        with self._cloud.lock:
            pushed = {
                f"{each.uri}@{one.get_image_digest()}"
                for each in backends.ecr().repositories.values()
                for one in each.images
            }
        if ".dkr.ecr." in image and image not in pushed:
            self._problems.append(f"{image} is not in ECR, which has {pushed}")
