"""A hand-written program with every mistake that can share a stack."""

import base64
import json

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s

TEMPLATE = "k8s.io/cluster-autoscaler/node-template"
vpc = aws.ec2.Vpc("vpc", cidr_block="10.0.0.0/16")
subnets = [
    aws.ec2.Subnet(zone, vpc_id=vpc.id, availability_zone=f"us-east-1{zone}", cidr_block=f"10.0.{number}.0/24").id
    for number, zone in enumerate("ab")
]
role = aws.iam.Role("role", assume_role_policy="{}")
everything = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "autoscaling:*", "Resource": "*"}]}
aws.iam.RolePolicy("scaling", role=role.id, policy=json.dumps(everything))
cluster = aws.eks.Cluster("prod", name="prod", version="1.35", role_arn=role.arn, vpc_config={"subnet_ids": subnets})
script = "#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels=team=web,tier=gold'\n"
template = aws.ec2.LaunchTemplate("nodes", image_id="ami-1", user_data=base64.b64encode(script.encode()).decode())
DISCOVERY = {"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/prod": "owned"}


def group(name, overrides, distribution, tags, **rest):
    aws.autoscaling.Group(
        name,
        min_size=0,
        vpc_zone_identifiers=subnets,
        mixed_instances_policy={
            "launch_template": {
                "launch_template_specification": {"launch_template_id": template.id},
                "overrides": overrides,
            },
            "instances_distribution": distribution,
        },
        tags=[{"key": key, "value": value, "propagate_at_launch": False} for key, value in tags.items()],
        **{"max_size": 10, **rest},
    )


group(
    "workers",
    [
        {"instance_type": "m5.xlarge", "weighted_capacity": "1"},
        {"instance_type": "m5.2xlarge", "weighted_capacity": "2"},
    ],
    {"on_demand_base_capacity": 1, "on_demand_percentage_above_base_capacity": 0},
    {**DISCOVERY, f"{TEMPLATE}/label/team": "api"},
    max_size=5000,
    desired_capacity=3,
    initial_lifecycle_hooks=[{"name": "drain", "lifecycle_transition": "autoscaling:EC2_INSTANCE_TERMINATING"}],
)
group("thrifty", [{"instance_type": "m6g.large"}], None, {f"{TEMPLATE}/label/lifecycle": "spot"})
# Its second type is not known in preview, and its size is fixed.
group(
    "undecided",
    [{"instance_type": "m5.large"}, {"instance_type": vpc.id.apply(lambda _: "m5a.large")}],
    {},
    {},
    max_size=0,
)

# Like any provider for a cluster that is yet to be made, it gives its objects no outputs in preview.
on_cluster = pulumi.ResourceOptions(provider=k8s.Provider("prod", kubeconfig=cluster.endpoint))


def deployment(name, container):
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": name, **container}]}}
    k8s.apps.v1.Deployment(
        name, spec={"replicas": 1, "selector": {"match_labels": labels}, "template": pod}, opts=on_cluster
    )


deployment(
    "autoscaler",
    {
        "image": "registry.k8s.io/autoscaling/cluster-autoscaler:v1.30.7",
        "command": ["./cluster-autoscaler", "--cloud-provider=aws", "--expander=price"],
    },
)
deployment("web", {"image": "web"})
k8s.policy.v1.PodDisruptionBudget(
    "web-budget", spec={"min_available": 1, "selector": {"match_labels": {"app": "web"}}}, opts=on_cluster
)
k8s.core.v1.ConfigMap(
    "expander",
    metadata={"name": "cluster-autoscaler-priority-expander"},
    data={"priorities": json.dumps({50: ["^workers$"]})},
    opts=on_cluster,
)
k8s.core.v1.ConfigMap("unreadable-expander", data={"priorities": "10: ['^((?!spot).)*$']"}, opts=on_cluster)
