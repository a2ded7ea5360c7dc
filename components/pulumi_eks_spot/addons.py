"""The EKS add-ons. Each keeps EKS's default version until the Kubernetes version changes, unless it is pinned."""

import json
import re
from collections.abc import Mapping, Sequence

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s

from eks_spot.manifests import SYSTEM_PLACEMENT
from eks_spot.model.errors import BadInput, listed
from pulumi_eks_spot.iam import pod_role
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.kept import kept
from pulumi_eks_spot.lookups import blame_argument

POD_IDENTITY_AGENT = "eks-pod-identity-agent"
_EBS_DRIVER = "aws-ebs-csi-driver"
_NAMES = ("vpc-cni", "kube-proxy", POD_IDENTITY_AGENT, "coredns", "metrics-server", _EBS_DRIVER)


class Addons:
    def __init__(
        self,
        name: str,
        *,
        cluster_name: pulumi.Input[str],
        kubernetes_version: pulumi.Input[str],
        control_plane: Sequence[pulumi.Resource] = (),
        pins: Mapping[str, pulumi.Input[str]] | None = None,
        parent: pulumi.Resource,
    ) -> None:
        self.installed: dict[str, aws.eks.Addon] = {}
        self._name, self._cluster_name, self._parent = name, cluster_name, parent
        self._kubernetes_version, self._control_plane, self._pins = kubernetes_version, control_plane, pins or {}

    def install_before_nodes(self) -> list[aws.eks.Addon]:
        """A node needs these to become Ready, and takes the CNI's settings only as it starts."""
        return [
            self.install("vpc-cni", {"env": {"ENABLE_PREFIX_DELEGATION": "true"}}),
            self.install("kube-proxy"),
            self.install(POD_IDENTITY_AGENT),
        ]

    def install_after_nodes(
        self, nodes: pulumi.Resource, partition: str, oidc_provider_arn: pulumi.Input[str] | None
    ) -> None:
        """These run as Deployments, and stay degraded until a node takes their pods."""
        dns = self.install("coredns", SYSTEM_PLACEMENT, after=[nodes])
        self.install("metrics-server", SYSTEM_PLACEMENT, after=[nodes])
        volumes = pod_role(
            f"{self._name}-ebs-csi",
            cluster_name=self._cluster_name,
            service_account="ebs-csi-controller-sa",
            oidc_provider_arn=oidc_provider_arn,
            managed_policies=["service-role/AmazonEBSCSIDriverPolicy"],
            partition=partition,
            parent=self._parent,
        )
        self.install(
            _EBS_DRIVER,
            {"controller": SYSTEM_PLACEMENT},
            after=[dns, *volumes.grants],
            irsa_role_arn=None if oidc_provider_arn is None else volumes.role.arn,
        )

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
                parent=self._parent, provider=provider, depends_on=[self.installed[_EBS_DRIVER]]
            ),
        )

    def install(
        self,
        addon: str,
        configuration: Mapping[str, object] | None = None,
        after: Sequence[pulumi.Resource] = (),
        irsa_role_arn: pulumi.Input[str] | None = None,
    ) -> aws.eks.Addon:
        pin = self._pins.get(addon)
        version = kept(
            f"{self._name}-{addon}-version",
            derive(self._default_version, addon, self._kubernetes_version) if pin is None else pin,
            follows=pin is not None,
            until_changed=self._kubernetes_version,
            after=self._control_plane,
            parent=self._parent,
        )
        self.installed[addon] = aws.eks.Addon(
            f"{self._name}-{addon}",
            cluster_name=self._cluster_name,
            addon_name=addon,
            addon_version=version,
            configuration_values=json.dumps(configuration) if configuration else None,
            service_account_role_arn=irsa_role_arn,
            resolve_conflicts_on_create="OVERWRITE",
            resolve_conflicts_on_update="OVERWRITE",
            opts=pulumi.ResourceOptions(
                parent=self._parent,
                depends_on=list(after),
                # The provider cannot take a role off: it sends an empty one, which EKS refuses.
                replace_on_changes=["serviceAccountRoleArn"],
                delete_before_replace=True,
            ),
        )
        return self.installed[addon]

    def _default_version(self, addon: str, kubernetes_version: str) -> str:
        asking = pulumi.InvokeOptions(parent=self._parent)
        with blame_argument(
            f"the Kubernetes version is {kubernetes_version}, and of a version of {addon} for it",
            "choose a Kubernetes version that `aws eks describe-cluster-versions` lists",
        ):
            found = aws.eks.get_addon_version(addon_name=addon, kubernetes_version=kubernetes_version, opts=asking)
        return found.version


def checked_pins(pins: object) -> dict[str, pulumi.Input[str]]:
    if not isinstance(pins, Mapping | None):
        raise BadInput(f'addon_versions is {pins!r:.80}; give a plain dict, as in {{"coredns": "v1.12.1-eksbuild.2"}}')
    if others := [name for name in pins or {} if name not in _NAMES]:
        raise BadInput(f"addon_versions has {others[0]!r}; the cluster's add-ons are {listed(_NAMES)}")
    return {name: derive(_checked_pin, name, version) for name, version in (pins or {}).items()}


def _checked_pin(addon: str, version: object) -> str:
    if not isinstance(version, str) or not re.fullmatch(r"v[0-9]+\.[0-9]+\.[0-9]+-[\w.-]+", version):
        raise BadInput(
            f"addon_versions[{addon!r}] is {version!r}; give one such as v1.12.1-eksbuild.2, from "
            f"`aws eks describe-addon-versions --addon-name {addon}`"
        )
    return version
