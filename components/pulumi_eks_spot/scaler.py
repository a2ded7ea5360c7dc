"""Scaler."""

from os import PathLike

import pulumi
import pulumi_aws as aws

from eks_spot import manifests
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, one_of
from eks_spot.model.names import check_namespace
from eks_spot.model.settings import Mode
from pulumi_eks_spot.arguments import check_name
from pulumi_eks_spot.cluster_base import Cluster, check_cluster, in_account_of
from pulumi_eks_spot.image import require_docker
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.installation import Installation
from pulumi_eks_spot.placement import Placement
from pulumi_eks_spot.scaler_settings import ScalerSettings
from pulumi_eks_spot.setting_arguments import SettingsInput


class Scaler(pulumi.ComponentResource):
    """The scaler as a Deployment of its own, beside a Cluster Autoscaler that you already run.

    In mode `on` it ranks within the tiers of your priorities, and puts your text back when it stops.

    :param cluster: An ExistingCluster, or a SpotCluster that has no other scaler.
    :param mode: "observe" only logs what it would do, and has no right to do more. "on" ranks and consolidates.
    :param preset: How large a saving is worth a move: "eager", "balanced" or "calm".
    :param settings: Overrides of the preset, such as {"max_moves_per_hour": 4}.
    :param image: An image that is already built. Without it, Docker builds one into a new ECR repository.
    :param interruption_queue: False if something else, such as aws-node-termination-handler, handles interruptions.
    :param price_file: A local CSV file of prices, for a cluster that cannot reach the Pricing API.
    :param autoscaler_namespace: Where your priority ConfigMap is.
    :param placement: For its pod, which in any case keeps off nodes that are labelled as spot.
    """

    deployment: pulumi.CustomResource
    """Of its pods."""
    role: aws.iam.Role
    """Its pods' IAM role."""
    queue: aws.sqs.Queue | None
    """The scaler's interruption queue, if it has one."""

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        mode: str = "observe",
        preset: pulumi.Input[str] = "balanced",
        settings: SettingsInput | None = None,
        image: pulumi.Input[str] | None = None,
        interruption_queue: bool = True,
        price_file: str | PathLike[str] | None = None,
        autoscaler_namespace: pulumi.Input[str] = keys.NAMESPACE,
        placement: Placement | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        check_name(name, longest=48)
        check_cluster(cluster)
        scaler = ScalerSettings(
            mode=mode,
            preset=preset,
            settings=settings,
            image=image,
            interruption_queue=interruption_queue,
            price_file=price_file,
        )
        if (chosen := one_of(Mode, "mode", mode)) is Mode.OFF:
            raise BadInput("mode is 'off', in which there is nothing to deploy; use observe or on, or drop the Scaler")
        namespace = derive(check_namespace, "autoscaler_namespace", autoscaler_namespace)
        site = cluster._pod_site
        cluster._claim("a scaler", name)
        if scaler._builds_image:
            require_docker()

        super().__init__("eks-spot:index:Scaler", name, None, in_account_of(cluster, opts))
        policy_for, provider = manifests.scaler_iam_policy, cluster._provider_for(opts)
        installation = Installation(name, cluster, keys.SCALER, scaler, chosen, policy_for, provider, self)
        self.role, self.queue = installation.role, installation.queue
        access = installation.declare_access(manifests.scaler_access(chosen, namespace))
        records = [installation.declare(each) for each in manifests.scaler_records()]
        deployment = manifests.scaler_deployment(
            cluster.region, installation.scaler_container(namespace), site.placement
        )
        self.deployment = installation.deploy(deployment, placement, after=[*access, *records])
        self.register_outputs({"role_arn": self.role.arn})
