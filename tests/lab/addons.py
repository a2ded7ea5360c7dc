"""The pods that EKS add-ons put on a cluster, with their real requests, so that they take up room."""

import json

from tests.lab.workloads import workload

_ON_EVERY_NODE = {
    "vpc-cni": ("aws-node", "50m", "0"),
    "kube-proxy": ("kube-proxy", "100m", "0"),
    "eks-pod-identity-agent": ("eks-pod-identity-agent", "0", "0"),
    "aws-ebs-csi-driver": ("ebs-csi-node", "30m", "120Mi"),
}
_DEPLOYED = {
    "coredns": ("coredns", "100m", "70Mi"),
    "metrics-server": ("metrics-server", "100m", "200Mi"),
    "aws-ebs-csi-driver": ("ebs-csi-controller", "60m", "240Mi"),
}
_APPS = "/apis/apps/v1/namespaces/kube-system"


class Addons:
    def __init__(self, cloud, plane):
        self._cloud, self._plane = cloud, plane
        self._paths = {}

    def reconcile(self):
        addons = dict(self._cloud.eks.children["addons"])
        for name in addons.keys() - self._paths.keys():
            self._paths[name] = list(self._install(name, json.loads(addons[name].get("configurationValues", "{}"))))
        for name in self._paths.keys() - addons.keys():
            for path in self._paths.pop(name):
                self._plane.delete(path)

    def _install(self, addon, configuration):
        if addon in _ON_EVERY_NODE:
            yield self._create("daemonsets", workload(*_ON_EVERY_NODE[addon], tolerations=[{"operator": "Exists"}]))
        if addon in _DEPLOYED:
            placement = configuration.get("controller", configuration)
            yield self._create("deployments", workload(*_DEPLOYED[addon], replicas=2, **placement))

    def _create(self, collection, body):
        return f"{_APPS}/{collection}/{self._plane.create(f'{_APPS}/{collection}', body)['metadata']['name']}"
