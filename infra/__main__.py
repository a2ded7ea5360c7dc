"""The ready stack. Pulumi.yaml describes its config."""

import re
from pathlib import Path

import pulumi

from eks_spot.model.errors import BadInput
from pulumi_eks_spot import ScalerSettings, SpotCluster

config = pulumi.Config()
# A stack's name may be longer than a cluster's, and hold dots.
name = re.sub(r"[\W_]+", "-", pulumi.get_stack())[:32].strip("-")
price_file = config.get("scalerPriceFile")

try:
    cluster = SpotCluster(
        name,
        kubernetes_version=config.require("kubernetesVersion"),
        ami_release=config.get("amiRelease") or None,
        zones=config.get_object("zones"),
        vpc_cidr=config.require("vpcCidr"),
        nat_gateways=config.require_int("natGateways"),
        system_instance_type=config.require("systemInstanceType"),
        sizes=config.get_object("sizes"),
        max_nodes=config.require_int("maxNodes"),
        autoscaler_image=config.get("autoscalerImage") or None,
        public_access_cidrs=config.get_object("publicAccessCidrs") or None,
        scaler=ScalerSettings(
            mode=config.require("scalerMode"),
            preset=config.require("scalerPreset"),
            settings=config.get_object("scalerSettings"),
            image=config.get("scalerImage") or None,
            interruption_queue=config.require_bool("scalerInterruptionQueue"),
            # From the folder of Pulumi.yaml, where the user is. The program runs in its own.
            price_file=Path(__file__).absolute().parents[1] / price_file if price_file else None,
        ),
    )
except BadInput as error:
    # Pulumi prints a RunError without a traceback.
    raise pulumi.RunError(str(error)) from error

pulumi.export("clusterName", cluster.cluster_name)
pulumi.export("kubeconfig", cluster.kubeconfig)
pulumi.export("vpcId", cluster.network.vpc.id)
pulumi.export("privateSubnetIds", [subnet.id for subnet in cluster.network.private_subnets.values()])
pulumi.export("securityGroupId", cluster.security_group_id)
pulumi.export("zones", cluster.zones)
pulumi.export("groupNames", cluster.general_pool.group_names if cluster.general_pool else [])
