"""The ready stack. Pulumi.yaml describes its config."""

import json
import re
from pathlib import Path

import pulumi

from eks_spot.model.errors import BadInput
from pulumi_eks_spot import ScalerSettings, SpotCluster

config = pulumi.Config()
# A stack's name may be longer than a cluster's, and hold dots.
name = re.sub(r"[\W_]+", "-", pulumi.get_stack())[:32].strip("-")
price_file = config.get("scalerPriceFile")
# `pulumi config set --path` stores 1234 as a number, and true as a boolean.
tags = {
    key: value if isinstance(value, str) else json.dumps(value) for key, value in config.require_object("tags").items()
}

try:
    cluster = SpotCluster(
        name,
        kubernetes_version=config.require("kubernetesVersion"),
        ami_release=config.get("amiRelease") or None,
        addon_versions=config.get_object("addonVersions"),
        zones=config.get_object("zones"),
        subnet_ids=config.get_object("subnetIds") or None,
        vpc_cidr=config.get("vpcCidr") or None,
        nat_gateways=config.get_int("natGateways") or None,
        public_endpoint=config.require_bool("publicEndpoint"),
        public_access_cidrs=config.get_object("publicAccessCidrs") or None,
        private_access_cidrs=config.get_object("privateAccessCidrs") or None,
        admin_arns=config.get_object("adminArns"),
        irsa=config.require_bool("irsa"),
        kms_key_arn=config.get("kmsKeyArn") or None,
        log_types=config.get_object("logTypes"),
        scheduler_scoring=config.get("schedulerScoring") or None,
        tags=tags,
        system_instance_type=config.require("systemInstanceType"),
        sizes=config.get_object("sizes"),
        min_on_demand_nodes=config.require_int("minOnDemandNodes"),
        max_nodes=config.require_int("maxNodes"),
        max_vcpus=config.get_int("maxVcpus") or None,
        autoscaler_image=config.get("autoscalerImage") or None,
        scaler=ScalerSettings(
            mode=config.require("scalerMode").strip().lower(),
            preset=config.require("scalerPreset").strip().lower(),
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
pulumi.export("vpcId", cluster.vpc_id)
pulumi.export("subnetIds", cluster.subnet_ids)
pulumi.export("securityGroupId", cluster.security_group_id)
pulumi.export("zones", cluster.zones)
pulumi.export("groupNames", cluster.general_pool.group_names if cluster.general_pool else [])
