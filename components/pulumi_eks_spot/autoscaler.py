"""ClusterAutoscaler."""

from collections.abc import Mapping, Sequence

import pulumi
import pulumi_aws as aws
from msgspec.structs import replace

from eks_spot import manifests
from eks_spot.catalog.pool_layout import real_group_name
from eks_spot.manifests import Quotas
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, one_of
from eks_spot.model.settings import Mode
from eks_spot.model.tiers import Tiers
from pulumi_eks_spot.arguments import check_name, whole_number
from pulumi_eks_spot.capacity_quotas import PoolQuotas, total_flags
from pulumi_eks_spot.cluster_base import Cluster, check_cluster, in_account_of
from pulumi_eks_spot.image import require_docker
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.installation import Installation
from pulumi_eks_spot.placement import Placement
from pulumi_eks_spot.pool_registry import PoolEntry
from pulumi_eks_spot.scaler_settings import ScalerSettings

Priorities = pulumi.Input[Mapping[int, pulumi.Input[Sequence[pulumi.Input[str]]]]]


class ClusterAutoscaler(pulumi.ComponentResource):
    """The Cluster Autoscaler with the priority expander, and the scaler beside it.

    A SpotCluster makes its own, unless it is given `autoscaler=False`.

    :param cluster: A SpotCluster with `autoscaler=False`, or an ExistingCluster.
    :param scaler: A ScalerSettings. By default the scaler is `balanced`, and Docker builds its image.
    :param priorities: Patterns for the names of groups that no pool made, on the same scale as a pool's `priority`.
    :param autoscaler_image: By default, the release that matches the cluster's version.
    :param max_nodes_total: 0 is no limit. In a SpotCluster, by default the system nodes plus each pool's `max_nodes`.
    :param capacity_quotas: From autoscaler 1.36, a CapacityQuota holds each pool of this program to its limits.
        "install" adds their CustomResourceDefinition too, "present" counts on the cluster's own, and "off" makes none.
    :param flags: More of the autoscaler's own, such as {"scale-down-unneeded-time": "5m"}.
    :param placement: For its pods, which in any case keep to the system nodes, or off nodes labelled as spot.
    """

    deployment: pulumi.CustomResource
    """Of its pods."""
    role: aws.iam.Role
    """Its pods' IAM role."""
    queue: aws.sqs.Queue | None
    """The scaler's interruption queue, if it has one."""
    static_priorities: pulumi.Output[str]
    """The order that Pulumi writes. In mode `on` it is only the seed, and the scaler owns the text."""
    priority_config_map: pulumi.CustomResource
    """The priority expander's."""
    capacity_quotas: Mapping[str, pulumi.CustomResource]
    """By pool."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        scaler: ScalerSettings | None = None,
        priorities: Priorities | None = None,
        autoscaler_image: pulumi.Input[str] | None = None,
        max_nodes_total: pulumi.Input[int] | None = None,
        capacity_quotas: str = "install",
        flags: pulumi.Input[Mapping[str, pulumi.Input[str]]] | None = None,
        placement: Placement | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        check_name(name, longest=48)
        check_cluster(cluster)
        scaler = checked_settings(scaler)
        mode, tiers = Mode(scaler.mode or cluster._usual_scaler_mode), checked_priorities(priorities)
        limit = checked_limit(max_nodes_total)
        extra = derive(manifests.checked_flags, {} if flags is None else flags, mode)
        autoscaler_image = autoscaler_image or derive(manifests.autoscaler_image, cluster.kubernetes_version)
        choice = one_of(Quotas, "capacity_quotas", capacity_quotas)
        enforced = choice is not Quotas.OFF and derive(
            manifests.has_quotas, cluster.kubernetes_version, autoscaler_image
        )
        site = cluster._pod_site
        cluster._claim("an autoscaler", name)
        if mode is not Mode.OFF:
            cluster._claim("a scaler", name)
        if scaler._builds_image and not cluster._docker_checked:
            require_docker()

        super().__init__("eks-spot:index:ClusterAutoscaler", name, None, in_account_of(cluster, opts))
        provider = cluster._provider_for(opts)
        installation = Installation(name, cluster, keys.AUTOSCALER, scaler, mode, manifests.iam_policy, provider, self)
        self.role, self.queue = installation.role, installation.queue
        rules = derive(manifests.cluster_rules, cluster.kubernetes_version, mode, enforced)
        access = installation.declare_access(manifests.access(rules, mode))
        records = [installation.declare(each) for each in manifests.records(mode)]

        pools = cluster._pools.when_complete()
        self.static_priorities = pulumi.Output.from_input(derive(_static_text, cluster.cluster_name, pools, tiers))
        config_map = manifests.priority_config_map(self.static_priorities, derive(Tiers.text, tiers))
        if mode is not Mode.ON:
            # Takes the text back from an earlier scaler, once that has lost the right to write it.
            config_map["metadata"]["annotations"]["pulumi.com/patchForce"] = "true"
        self.priority_config_map = installation.declare(
            config_map, depends_on=access, ignore_changes=["data"] if mode is Mode.ON else None
        )

        # On every version, since that may be an Output. An older autoscaler ignores them, and an upgrade finds them.
        quotas = PoolQuotas(name, choice, cluster._pools, provider, self)
        self.capacity_quotas = quotas.by_pool

        if limit is None:
            limit = derive(_every_node, cluster._system_node_count, pools)
            extra = derive(_with_totals, extra, enforced, cluster._system_vcpus, pools)
        autoscaler = manifests.Container(
            autoscaler_image, derive(manifests.autoscaler_args, cluster.cluster_name, mode, limit, extra, enforced)
        )
        sidecar = None if mode is Mode.OFF else installation.scaler_container()
        self.deployment = installation.deploy(
            manifests.deployment(cluster.region, autoscaler, sidecar, site.placement),
            placement,
            after=[*access, *records, self.priority_config_map, *quotas.definitions],
        )
        installation.declare(manifests.disruption_budget())
        self.register_outputs({"role_arn": self.role.arn})


def checked_settings(scaler: object) -> ScalerSettings:
    if not isinstance(scaler, ScalerSettings | None):
        raise BadInput(f"scaler is of type {type(scaler).__name__}; give ScalerSettings(...)")
    return scaler or ScalerSettings()


def checked_priorities(priorities: Priorities | None) -> pulumi.Input[Tiers]:
    if isinstance(priorities, Mapping):
        # Pulumi can only wait for a dict whose keys are text.
        return derive(Tiers.of, {str(priority): patterns for priority, patterns in priorities.items()})
    return Tiers() if priorities is None else derive(Tiers.of, priorities)


def checked_limit(limit: pulumi.Input[int] | None) -> pulumi.Input[int] | None:
    return None if limit is None else derive(whole_number, "max_nodes_total", limit, 0, 1_000_000)


def _every_node(system_nodes: int | None, pools: Sequence[PoolEntry]) -> int:
    return 0 if system_nodes is None else system_nodes + sum(pool.limits.nodes for pool in pools)


def _with_totals(
    flags: Mapping[str, str], has_quotas: bool, system_vcpus: int | None, pools: Sequence[PoolEntry]
) -> dict[str, str]:
    return {**({} if has_quotas or system_vcpus is None else total_flags(system_vcpus, pools)), **flags}


def _static_text(cluster_name: str, pools: Sequence[PoolEntry], tiers: Tiers) -> str:
    groups = [replace(group, name=real_group_name(group.name, cluster_name)) for pool in pools for group in pool.groups]
    return manifests.static_priorities(groups, tiers)
