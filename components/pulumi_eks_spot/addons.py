"""The EKS add-ons. Their versions are left to EKS, which picks the cluster's default once and keeps it."""

import json
from collections.abc import Mapping, Sequence

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s

from eks_spot.manifests import SYSTEM_PLACEMENT
from pulumi_eks_spot.iam import pod_role

POD_IDENTITY_AGENT = "eks-pod-identity-agent"


class Addons:
    def __init__(self, name: str, cluster_name: pulumi.Input[str], parent: pulumi.Resource) -> None:
        self.installed: dict[str, aws.eks.Addon] = {}
        self._name, self._cluster_name, self._parent = name, cluster_name, parent

    def install_before_nodes(self) -> list[aws.eks.Addon]:
        """A node needs these to become Ready, and takes the CNI's settings only as it starts."""
        return [
            self.install("vpc-cni", {"env": {"ENABLE_PREFIX_DELEGATION": "true"}}),
            self.install("kube-proxy"),
            self.install(POD_IDENTITY_AGENT),
        ]

    def install_after_nodes(self, nodes: pulumi.Resource, partition: str) -> None:
        """These run as Deployments, and stay degraded until a node takes their pods."""
        dns = self.install("coredns", SYSTEM_PLACEMENT, after=[nodes])
        self.install("metrics-server", SYSTEM_PLACEMENT, after=[nodes])
        volumes = pod_role(
            f"{self._name}-ebs-csi",
            cluster_name=self._cluster_name,
            service_account="ebs-csi-controller-sa",
            managed_policies=["service-role/AmazonEBSCSIDriverPolicy"],
            partition=partition,
            parent=self._parent,
        )
        self.install("aws-ebs-csi-driver", {"controller": SYSTEM_PLACEMENT}, after=[dns, *volumes.grants])

    def default_storage_class(self, provider: pulumi.ProviderResource) -> k8s.storage.v1.StorageClass:
        return k8s.storage.v1.StorageClass(
            f"{self._name}-gp3",
            metadata={"name": "gp3", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
            provisioner="ebs.csi.aws.com",
            parameters={"type": "gp3", "encrypted": "true"},
            # The volume is made in whichever zone the pod lands in, so it does not dictate the group.
            volume_binding_mode="WaitForFirstConsumer",
            allow_volume_expansion=True,
            opts=pulumi.ResourceOptions(
                parent=self._parent, provider=provider, depends_on=[self.installed["aws-ebs-csi-driver"]]
            ),
        )

    def install(
        self, addon: str, configuration: Mapping[str, object] | None = None, after: Sequence[pulumi.Resource] = ()
    ) -> aws.eks.Addon:
        self.installed[addon] = aws.eks.Addon(
            f"{self._name}-{addon}",
            cluster_name=self._cluster_name,
            addon_name=addon,
            configuration_values=json.dumps(configuration) if configuration else None,
            resolve_conflicts_on_create="OVERWRITE",
            resolve_conflicts_on_update="OVERWRITE",
            opts=pulumi.ResourceOptions(parent=self._parent, depends_on=list(after)),
        )
        return self.installed[addon]
