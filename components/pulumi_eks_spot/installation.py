"""What ClusterAutoscaler and Scaler both do to put their pods on a cluster."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s

from eks_spot import manifests
from eks_spot.manifests import Manifest
from eks_spot.model import keys
from eks_spot.model.settings import Mode
from pulumi_eks_spot.cluster_base import Cluster
from pulumi_eks_spot.iam import pod_role
from pulumi_eks_spot.image import build_image
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.interruption_queue import interruption_queue
from pulumi_eks_spot.placement import Placement
from pulumi_eks_spot.scaler_settings import ScalerSettings

_CLASSES: Mapping[str, Callable[..., pulumi.CustomResource]] = {
    "ClusterRole": k8s.rbac.v1.ClusterRole,
    "ClusterRoleBinding": k8s.rbac.v1.ClusterRoleBinding,
    "ConfigMap": k8s.core.v1.ConfigMap,
    "Deployment": k8s.apps.v1.Deployment,
    "Lease": k8s.coordination.v1.Lease,
    "PodDisruptionBudget": k8s.policy.v1.PodDisruptionBudget,
    "Role": k8s.rbac.v1.Role,
    "RoleBinding": k8s.rbac.v1.RoleBinding,
    "ServiceAccount": k8s.core.v1.ServiceAccount,
    "ValidatingAdmissionPolicy": k8s.admissionregistration.v1.ValidatingAdmissionPolicy,
    "ValidatingAdmissionPolicyBinding": k8s.admissionregistration.v1.ValidatingAdmissionPolicyBinding,
}
_PARAMETERS = {"apiVersion": "api_version", "roleRef": "role_ref"}


class Installation:
    """Makes the IAM role of one service account and the scaler's queue, and then declares what it is given."""

    def __init__(
        self,
        name: str,
        cluster: Cluster,
        account: str,
        scaler: ScalerSettings,
        mode: Mode,
        policy_for: Callable[[str, Mode, str | None], Manifest],
        provider: pulumi.ProviderResource,
        parent: pulumi.Resource,
    ) -> None:
        self._name, self._cluster, self._account, self._parent = name, cluster, account, parent
        self._scaler, self._mode, self._provider, site = scaler, mode, provider, cluster._pod_site
        events = interruption_queue(name, parent) if scaler.interruption_queue and mode is not Mode.OFF else None
        self.queue = events.queue if events else None
        if events and mode is Mode.ON:
            cluster._hook_demand.note_scaler()
        granted = pod_role(
            name,
            cluster_name=site.cluster_name,
            service_account=account,
            oidc_provider_arn=cluster.oidc_provider_arn,
            partition=cluster.partition,
            parent=parent,
        )
        self.role = granted.role
        document = pulumi.Output.json_dumps(
            derive(policy_for, cluster.cluster_name, mode, self.queue and self.queue.arn)
        )
        policy = aws.iam.RolePolicy(
            name, role=self.role.id, policy=document, opts=pulumi.ResourceOptions(parent=parent)
        )
        self._needed_by_pods = [policy, *granted.grants, *site.after, *([events.target] if events else [])]

    def scaler_container(self, autoscaler_namespace: pulumi.Input[str] | None = None) -> manifests.ScalerContainer:
        """Declares its image and its prices. With a namespace, for a scaler that runs apart from the autoscaler."""
        scaler, cluster = self._scaler, self._cluster
        image = scaler.image or build_image(self._name, cluster.system_architecture, self._parent)
        if scaler._price_text:
            self._needed_by_pods.append(self.declare(manifests.price_config_map(scaler._price_text, self._account)))
        arguments = derive(
            manifests.scaler_args,
            cluster.cluster_name,
            self._mode,
            scaler._checked_preset(),
            scaler._checked_texts(),
            autoscaler_namespace,
            self.queue and self.queue.url,
            mounts_prices := bool(scaler._price_text),
        )
        return manifests.ScalerContainer(image, arguments, mounts_prices)

    def declare(self, manifest: Manifest, **options: Any) -> pulumi.CustomResource:
        if self._cluster.oidc_provider_arn is not None:
            manifests.name_irsa_role(manifest, self.role.arn)
        name = f"{self._name}-{manifest['metadata']['name']}".removesuffix(f"-{self._account}")
        return _CLASSES[manifest["kind"]](
            name,
            **{_PARAMETERS.get(key, key): value for key, value in manifest.items()},
            opts=pulumi.ResourceOptions(parent=self._parent, provider=self._provider, **options),
        )

    def declare_access(self, objects: Sequence[Manifest]) -> list[pulumi.CustomResource]:
        """The admission policy comes before the rights that it narrows, and goes after them."""
        policy = [each for each in objects if each["kind"].startswith("ValidatingAdmission")]
        first = [self.declare(each) for each in policy]
        return [*first, *(self.declare(each, depends_on=first) for each in objects if each not in policy)]

    def deploy(
        self, deployment: Manifest, placement: Placement | None, after: Sequence[pulumi.Resource]
    ) -> pulumi.CustomResource:
        if self._scaler._builds_image:
            architecture = derive(lambda known: known.in_kubernetes, self._cluster.system_architecture)
            deployment = Placement({"nodeSelector": {keys.ARCH_LABEL: architecture}}).apply(deployment)
        if placement:
            deployment = placement.apply(deployment)
        return self.declare(deployment, depends_on=[*after, *self._needed_by_pods])
