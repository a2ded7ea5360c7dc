"""A stand-in for pulumi-eks's plugin, for an eks.Cluster with no default node group or security groups.

It makes the children that the real one would. Its kubeconfig is for the lab's control plane.
"""

import json
import os
import signal
import sys
from pathlib import Path

import pulumi
import pulumi_aws as aws
from pulumi.provider import ConstructResult, Provider, main

_TRUST = {
    "Effect": "Allow",
    "Principal": {"Service": "eks.amazonaws.com"},
    "Action": ["sts:AssumeRole", "sts:TagSession"],
}


class Eks(Provider):
    def construct(self, name, resource_type, inputs, options=None):
        assert inputs.get("skipDefaultNodeGroup") and inputs.get("skipDefaultSecurityGroups")
        assert "vpcId" in inputs, "the real one would look for the default VPC"
        assert inputs.get("endpointPublicAccess", True) or "publicAccessCidrs" not in inputs, "the real one refuses"
        component = pulumi.ComponentResource(resource_type, name, None, options)
        child = pulumi.ResourceOptions(parent=component)
        trust = json.dumps({"Version": "2012-10-17", "Statement": [_TRUST]})
        role = aws.iam.Role(f"{name}-eksRole-role", assume_role_policy=trust, tags=inputs.get("tags"), opts=child)
        policy = aws.iam.RolePolicyAttachment(
            f"{name}-eksRole", role=role.name, policy_arn="arn:aws:iam::aws:policy/AmazonEKSClusterPolicy", opts=child
        )
        key, own_group = inputs.get("encryptionConfigKeyArn"), inputs.get("clusterSecurityGroup")
        bootstrapping = ["bootstrapSelfManagedAddons", "accessConfig.bootstrapClusterCreatorAdminPermissions"]
        cluster = aws.eks.Cluster(
            f"{name}-eksCluster",
            version=inputs.get("version"),
            role_arn=role.arn,
            tags=pulumi.Output.all(inputs.get("clusterTags"), inputs.get("tags")).apply(
                lambda both: {"Name": f"{name}-eksCluster", **(both[0] or {}), **(both[1] or {})}
            ),
            enabled_cluster_log_types=inputs.get("enabledClusterLogTypes"),
            encryption_config=key and {"provider": {"key_arn": key}, "resources": ["secrets"]},
            bootstrap_self_managed_addons=inputs.get("bootstrapSelfManagedAddons", True),
            access_config={
                "authentication_mode": inputs.get("authenticationMode"),
                "bootstrap_cluster_creator_admin_permissions": True,
            },
            vpc_config={
                "subnet_ids": inputs["privateSubnetIds"],
                "security_group_ids": own_group and [own_group.id],
                "endpoint_private_access": inputs.get("endpointPrivateAccess"),
                "endpoint_public_access": inputs.get("endpointPublicAccess"),
                "public_access_cidrs": inputs.get("publicAccessCidrs"),
            },
            opts=pulumi.ResourceOptions(parent=component, depends_on=[policy], ignore_changes=bootstrapping),
        )
        own_addons = {
            "kube-proxy": inputs.get("kubeProxyAddonOptions", {}).get("enabled", True),
            "vpc-cni": not inputs.get("useDefaultVpcCni"),
        }
        for addon in filter(own_addons.get, own_addons):
            aws.eks.Addon(f"{name}-{addon}", cluster_name=cluster.name, addon_name=addon, opts=child)
        kubeconfig = pulumi.Output.all(cluster.name, cluster.endpoint).apply(lambda known: _kubeconfig(known[0]))
        state = {
            "eksCluster": cluster,
            "kubeconfigJson": kubeconfig,
            "nodeSecurityGroupId": cluster.vpc_config.cluster_security_group_id,
        }
        component.register_outputs(state)
        return ConstructResult(component.urn, state)


def _kubeconfig(cluster):
    document = json.loads(Path(os.environ["LAB_KUBECONFIG"]).read_text())
    arguments = ["eks", "get-token", "--cluster-name", cluster, "--output", "json"]
    command = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "aws", "args": arguments}
    document["users"][0]["user"] = {"exec": command}
    return json.dumps(document)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    main(Eks("4.4.0"), sys.argv[1:])
