"""For each rule, stacks that break it, each with words from the message, and near misses that do not."""

import gzip
import json
from dataclasses import replace

from pulumi_eks_spot import placement
from tests.builders import TEMPLATE
from tests.policies.engine import (
    DISCOVERY,
    REQUESTS,
    UNKNOWN,
    Given,
    autoscaler,
    budget,
    cluster,
    deployment,
    group,
    managed,
    priorities,
    release,
    template,
)

PRIORITY = "--expander=priority,least-waste"
FOR_PROD = "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod"
ON_DEMAND = group("fallback", on_demand=100)
SPOT_LABEL = {"eks.amazonaws.com/capacityType": "SPOT"}
BOOTSTRAP = (
    "#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels={} --register-with-taints={}'\n"
)
NODE_CONFIG = """MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config:
      registerWithTaints: [{key: db, value: "true", effect: NoSchedule}]
    flags: ["--node-labels=team=data"]
--B--
"""
BOTTLEROCKET = """[settings.kubernetes.node-labels]
team = "data"
[settings.kubernetes.node-taints]
db = ["true:NoSchedule"]
"""
SCRIPT = BOOTSTRAP.format("team=data", "db=true:NoSchedule")
USER_DATA = [SCRIPT, SCRIPT.replace("\n", "\r\n"), gzip.compress(SCRIPT.encode()), NODE_CONFIG, BOTTLEROCKET]
TRUE_TAGS = {"labels": {"team": "data"}, "taints": {"db": "true:NoSchedule"}}
SUBNETS = [Given("aws:ec2/subnet:Subnet", name, {"availabilityZone": "us-east-1a"}) for name in "ab"]
OWN_NAMESPACE = {"name": "OWN", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
ENCRYPTED = {"blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": {"encrypted": "true"}}]}


def by_attributes(vcpus, memory, **more):
    return {"instanceRequirements": {"vcpuCount": vcpus, "memoryMib": memory, **more}}


def attached_tag(to, key, value):
    inputs = {"autoscalingGroupName": UNKNOWN, "tag": {"key": key, "value": value}}
    return Given("aws:autoscaling/tag:Tag", key, inputs, depends_on=[to.urn])


def hook(to, transition="TERMINATING", **more):
    inputs = {"autoscalingGroupName": UNKNOWN, "lifecycleTransition": f"autoscaling:EC2_INSTANCE_{transition}", **more}
    return Given("aws:autoscaling/lifecycleHook:LifecycleHook", "hook", inputs, depends_on=[to.urn])


def pod_autoscaler(fewest, most):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": fewest, "maxReplicas": most}
    inputs = {"metadata": {"namespace": "shop"}, "spec": spec}
    return Given("kubernetes:autoscaling/v2:HorizontalPodAutoscaler", "hpa", inputs)


def rights(action="autoscaling:SetDesiredCapacity", **statement):
    document = {"Statement": {"Effect": "Allow", "Action": action, "Resource": "*", **statement}}
    return Given("aws:iam/policy:Policy", "rights", {"policy": json.dumps(document)})


def tagged(tag, operator="StringEquals"):
    return {operator: {f"aws:ResourceTag/k8s.io/cluster-autoscaler/{tag}": "owned"}}


def storage_class(**parameters):
    inputs = {"provisioner": "ebs.csi.aws.com", "parameters": parameters}
    return Given("kubernetes:storage.k8s.io/v1:StorageClass", "gp3", inputs)


def elsewhere(resource):
    return replace(resource, provider="other", provider_inputs={"kubeconfig": "other"})


def here(resource):
    return replace(resource, provider_inputs={"kubeconfig": "here"})


FAILING = {
    "unequal-shapes": [
        ([group(types=["m5.2xlarge", "m5.xlarge"])], "differ in vCPUs"),
        ([group(types=["m5.xlarge", "c5.xlarge"])], "differ in memory"),
        ([group(types=["m5.xlarge", "m6g.xlarge"])], "differ in architecture"),
        ([managed(types=["m5.xlarge", "g4dn.xlarge"])], "differ in GPU count"),
        ([group(types=["m5.xlarge", UNKNOWN, "c5.xlarge"])], "differ in memory"),
        ([group(types=[by_attributes({"min": 2, "max": 8}, {"min": 8192, "max": 8192})])], "vcpuCount from 2 to 8"),
        ([template(**by_attributes({"min": 2}, {"min": 8192}))], "vcpuCount from 2 up"),
        ([group(types=[by_attributes({"min": 2}, {}, allowedInstanceTypes=["m5.*"])])], "differ in vCPUs"),
    ],
    "instance-weights": [
        ([group(types=[{"instanceType": "m5.large", "weightedCapacity": "2"}])], "weightedCapacity of 2"),
        ([group(desiredCapacityType="vcpu")], "in vcpu"),
    ],
    "too-few-types": [
        ([group(types=["m5.large", "m5.large", "m5a.large"])], "These would do: m5ad.large"),
        ([managed(types=["m5.large"])], "only m5.large"),
        (
            [
                template(instanceType="m5.large", instanceMarketOptions={"marketType": "spot"}),
                group(mixedInstancesPolicy=None, launchTemplate={"id": "nodes-id"}),
            ],
            "only m5.large",
        ),
        ([managed(types=[])], "only t3.medium"),
    ],
    "fragile-allocation-strategy": [
        ([group(distribution={"spotAllocationStrategy": "lowest-price"})], "use price-capacity-optimized"),
        ([group(distribution={"spotAllocationStrategy": None})], "defaults to"),
    ],
    "spot-group-buys-no-spot": [
        ([group(on_demand=100, labels={"lifecycle": "Ec2Spot"})], "labels its nodes as spot"),
        ([managed(capacityType=None, labels={"lifecycle": "spot"})], "set it to SPOT"),
        (
            [group(on_demand=None, distribution={"spotAllocationStrategy": None}, labels={"lifecycle": "spot"})],
            "on-demand",
        ),
        ([group(distribution={"onDemandBaseCapacity": 10})], "never grow past"),
        ([template(BOOTSTRAP.format("lifecycle=Ec2Spot", "")), ON_DEMAND], "buys on-demand"),
        (
            [
                template(),
                group(mixedInstancesPolicy=None, launchTemplate={"id": "nodes-id"}, labels={"lifecycle": "spot"}),
            ],
            "buys on-demand",
        ),
    ],
    "market-unstated": [([group(on_demand=None)], "set it to 0 for spot")],
    "mixed-purchase-options": [
        ([group(distribution={"onDemandBaseCapacity": 1})], "a base of 1"),
        ([group(on_demand=50)], "then 50%"),
    ],
    "zone-rebalancing": [
        ([group(vpcZoneIdentifiers=[UNKNOWN, UNKNOWN])], "2 subnets"),
        ([group(vpcZoneIdentifiers=None, availabilityZones=["us-east-1a", "us-east-1b"])], "2 zones"),
    ],
    "slow-termination-hook": [
        ([group(initialLifecycleHooks=[hook(group(), heartbeatTimeout=1800).inputs])], "for 1800 s"),
        ([group(), hook(group())], "for 3600 s"),
    ],
    "desired-capacity-set": [([group(desiredCapacity=0)], "leave it out"), ([managed()], "scalingConfig.desiredSize")],
    "missing-discovery-tags": [
        ([group(tags={})], "lacks k8s.io/cluster-autoscaler/enabled and k8s.io/cluster-autoscaler/CLUSTER"),
        ([group(tags={**DISCOVERY, "kubernetes.io/cluster/prod-1f": "owned"})], "cluster-autoscaler/prod-1f"),
    ],
    "no-on-demand-fallback": [
        ([managed()], "no on-demand group"),
        ([group(labels={"team": "data"}), ON_DEMAND], "same labels"),
        ([group(), group("tainted", on_demand=100, taints={"db": ":NoSchedule"})], "no on-demand group"),
        ([group(types=["m6g.large"]), ON_DEMAND], "architecture"),
        ([group(), group("fixed", on_demand=100, minSize=10)], "no on-demand group"),
        ([group(), group("bastion", on_demand=100, tags={})], "no on-demand group"),
        ([group(types=["m5.8xlarge"]), ON_DEMAND], "size"),
    ],
    "template-tags-wrong": [
        *(([template(each), group(labels={"team": "web"})], "its nodes get 'data'") for each in USER_DATA),
        *(([template(each), group(taints={"db": "true:NoExecute"})], "get 'true:NoSchedule'") for each in USER_DATA),
        ([group(taints={"db": "NoSchedule"})], "write VALUE:EFFECT"),
        ([group(tags={f"{TEMPLATE}/resources/memory": "16GB"})], "memory is '16GB'"),
        (
            [template(SCRIPT), group(labels={"team": "web"}, template_id=UNKNOWN, depends_on=[template().urn])],
            "its nodes get",
        ),
        ([managed(), attached_tag(managed(), f"{TEMPLATE}/taint/db", "true:NO_SCHEDULE")], "write VALUE:EFFECT"),
    ],
    "template-tags-incomplete": [
        *(
            ([template(each), group(labels={"team": "data"})], f"{TEMPLATE}/taint/db=true:NoSchedule")
            for each in USER_DATA
        ),
        ([template(SCRIPT), group(**{**TRUE_TAGS, "labels": {"team": "data", "gpu": "no"}})], "does not set"),
        ([managed(tags={f"{TEMPLATE}/label/team": "data"})], "never reach"),
    ],
    "vcpu-ceiling": [
        ([group(types=["m5.24xlarge"], maxSize=200), ON_DEMAND], "can reach 19220 vCPUs"),
        ([group(maxSize=9000), autoscaler("--max-nodes-total=8500")], "can reach 17000 vCPUs"),
        ([group(maxSize=9000), autoscaler(FOR_PROD + "2", "--max-nodes-total=5")], "can reach 18000 vCPUs"),
        ([group(maxSize=9000), group("undecided", [UNKNOWN])], "can reach 18000 vCPUs"),
    ],
    "price-expander": [
        ([autoscaler("--cloud-provider=aws", "--expander=priority,price")], "use --expander=priority"),
        ([autoscaler("--expander", "price")], "--expander=price"),
        (
            [deployment(container={"image": UNKNOWN, "command": ["sh", "-c", "/cluster-autoscaler --expander=price"]})],
            "price",
        ),
        ([release(extraArgs={"expander": "price"})], "--expander=price"),
        ([autoscaler("--cloud-provider=aws", UNKNOWN, "--expander=price")], "--expander=price"),
        ([release(autoDiscovery={"clusterName": UNKNOWN}, extraArgs={"expander": "price"})], "--expander=price"),
        ([release(customArgs=["--expander=price"])], "--expander=price"),
    ],
    "autoscaler-version": [
        ([cluster(), autoscaler(tag="v1.34.5")], "runs v1.34.5 on Kubernetes 1.35"),
        ([cluster(version="1.3"), autoscaler()], "v1.3 release"),
        ([cluster("test"), cluster(version="1.36"), autoscaler(FOR_PROD)], "Kubernetes 1.36"),
        ([cluster(), release()], "set image.tag"),
    ],
    "autoscaler-on-spot": [
        ([autoscaler(nodeSelector=SPOT_LABEL)], "selects spot nodes"),
        ([autoscaler()], "nothing to keep it off"),
        ([release(), managed(), ON_DEMAND], "may run on"),
        ([autoscaler(tolerations=[{"operator": "Exists"}]), group(taints={"spot": ":NoSchedule"})], "may run on"),
    ],
    "priorities-missing": [
        ([autoscaler(PRIORITY)], "declare it in kube-system"),
        ([here(autoscaler(PRIORITY)), elsewhere(priorities())], "has no ConfigMap"),
        ([release(extraArgs={"expander": "priority"})], "has no ConfigMap"),
    ],
    "priorities-malformed": [
        ([priorities(key="priority")], "under the key priorities"),
        ([priorities("")], "has no text"),
        ([priorities("10:\n- *spot*")], "single quotes"),
        ([priorities("10: ['(?=spot)']")], "RE2 cannot compile"),
        ([priorities("10: spot")], "list of patterns"),
        ([priorities("high: [spot]")], "the key 'high'"),
        ([priorities("10: [a]\n10: [b]")], "twice"),
        ([release(expanderPriorities={"10": [r"(a)\1"]})], "RE2 cannot compile"),
    ],
    "priorities-misplaced": [
        ([priorities(namespace="autoscaler"), autoscaler(PRIORITY)], "--namespace is kube-system"),
        ([priorities(), autoscaler(PRIORITY, "--namespace=scaling")], "--namespace is scaling"),
        ([priorities(name=None)], "set metadata.name"),
        ([priorities(namespace=None)], "names no namespace"),
    ],
    "priorities-unused": [([priorities(), autoscaler("--expander=least-waste")], "not read by ca")],
    "priorities-quoted": [([priorities(json.dumps({10: [".*"]})), autoscaler(tag="v1.34.5")], "plain numbers")],
    "unmatched-group": [
        ([priorities("10: ['^spot$']"), group()], "is named spot-1a2b3c4"),
        ([priorities("10: ['^managed']"), managed(), autoscaler(FOR_PROD)], "is named eks-managed-"),
        ([priorities("-5: ['.*']"), group()], "never wins"),
        ([release(expanderPriorities="10: ['^x']"), group()], "nothing in chart matches"),
    ],
    "budget-blocks-eviction": [
        ([budget(maxUnavailable=0)], "maxUnavailable 0"),
        ([budget(maxUnavailable="0%")], "maxUnavailable 0%"),
        ([budget(minAvailable="100%")], "minAvailable 100%"),
        ([budget(minAvailable=2), deployment()], "can have only 2"),
        ([budget(minAvailable="80%"), deployment(replicas=4)], "can have only 4"),
        ([budget(minAvailable=3), deployment(replicas=None), pod_autoscaler(2, 3)], "can have only 3"),
        ([budget(maxUnavailable=1), budget("second", minAvailable=1), deployment()], "two budgets"),
        ([budget(minAvailable=2), deployment(), deployment(UNKNOWN, namespace="other")], "can have only 2"),
    ],
    "no-requests": [
        ([deployment(container={"resources": None})], "no cpu or memory"),
        ([deployment(container={"resources": {"requests": {"cpu": "0", "memory": "1Gi"}}})], "no cpu for"),
        ([deployment(initContainers=[{"name": "proxy", "restartPolicy": "Always"}])], "container proxy"),
        ([Given("kubernetes:core/v1:Pod", "bare", {"spec": {"containers": [{"name": "main"}]}})], "container main"),
    ],
    "single-replica-on-spot": [
        ([deployment(replicas=1), group()], "may run on"),
        ([deployment(replicas=None, kind="StatefulSet")], "run two"),
        ([deployment(replicas=3), pod_autoscaler(1, 5), group()], "one replica"),
        ([deployment(replicas=1, nodeSelector={"topology.kubernetes.io/zone": "us-east-1a"}), group()], "may run on"),
        ([deployment(replicas=1, nodeSelector={"eks.amazonaws.com/nodegroup": "managed"}), managed()], "may run on"),
    ],
    "imdsv1": [([template()], "httpTokens"), ([template(metadataOptions={"httpTokens": "optional"})], "required")],
    "unencrypted-disks": [
        ([template()], "leaves its root disk"),
        ([template(blockDeviceMappings=[{"deviceName": "/dev/xvdb", "ebs": {"encrypted": "false"}}])], "/dev/xvdb"),
        ([Given("aws:ec2/launchConfiguration:LaunchConfiguration", "old", {})], "the root disk"),
        ([managed()], "no launch template"),
        ([storage_class(type="gp3")], "parameters.encrypted"),
        ([template(blockDeviceMappings=[{"deviceName": "/dev/sdf", "ebs": {"encrypted": "true"}}])], "its root disk"),
    ],
    "unscoped-scaling-rights": [
        ([rights()], "SetDesiredCapacity on any"),
        ([rights(["ec2:Describe*", "AutoScaling:Terminate*"])], "TerminateInstanceInAutoScalingGroup"),
        ([rights(None, NotAction="iam:*")], "SetDesiredCapacity"),
        ([rights(Condition=tagged("enabled"))], "any cluster's"),
        ([rights(Condition=tagged("prod", "StringEqualsIfExists"))], "any cluster's"),
        ([rights(Resource="arn:aws:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/*")], "any cluster's"),
        ([Given("aws:iam/role:Role", "role", {"inlinePolicies": [rights().inputs]})], "any cluster's"),
        (
            [Given("aws:iam/role:Role", "r", {"managedPolicyArns": ["arn:aws:iam::aws:policy/AutoScalingFullAccess"]})],
            "Full",
        ),
        (
            [
                Given(
                    "aws:iam/rolePolicyAttachment:RolePolicyAttachment",
                    "a",
                    {"policyArn": "arn:aws:iam::aws:policy/AmazonEC2FullAccess"},
                )
            ],
            "any group",
        ),
    ],
    "open-endpoint": [
        ([cluster(vpcConfig={})], "publicAccessCidrs"),
        ([cluster(vpcConfig={"publicAccessCidrs": ["0.0.0.0/1", "128.0.0.0/1"]})], "any address"),
    ],
}

PASSING = {
    "unequal-shapes": [
        [group(types=["r4.2xlarge", "r5.2xlarge"])],
        [managed()],
        [group(types=[by_attributes({"min": 2, "max": 2}, {"min": 8192, "max": 8192})])],
        [group(types=[by_attributes({"min": 4}, {"min": 1}, allowedInstanceTypes=["m5.xlarge", "m6i.xlarge"])])],
        [group(types=[by_attributes({"min": 4, "max": 4}, {"min": 1}, memoryGibPerVcpu={"min": 4, "max": 4})])],
        [group(types=["t3.medium", "t3.large"], minSize=10)],
    ],
    "instance-weights": [[group(types=[{"instanceType": "m5.large", "weightedCapacity": "1"}])]],
    "too-few-types": [[group()], [group(types=["m5.large"], on_demand=100)], [group(types=["g5g.xlarge"])]],
    "fragile-allocation-strategy": [[group()], [group(on_demand=100, distribution={"spotAllocationStrategy": None})]],
    "spot-group-buys-no-spot": [
        [group(labels={"lifecycle": "Ec2Spot"})],
        [ON_DEMAND],
        [group(on_demand=None, labels={"lifecycle": "spot"})],
    ],
    "market-unstated": [[group()], [ON_DEMAND], [group(mixedInstancesPolicy=None)]],
    "mixed-purchase-options": [[group()], [group(on_demand=100, distribution={"onDemandBaseCapacity": 2})]],
    "zone-rebalancing": [
        [group()],
        [group(vpcZoneIdentifiers=UNKNOWN, suspendedProcesses=["AZRebalance"])],
        [*SUBNETS, group(vpcZoneIdentifiers=[UNKNOWN, UNKNOWN], depends_on=[each.urn for each in SUBNETS])],
    ],
    "slow-termination-hook": [
        [group(), hook(group(), heartbeatTimeout=300)],
        [group(), hook(group(), "LAUNCHING")],
        [group(), hook(group("another"))],
    ],
    "desired-capacity-set": [
        [group()],
        [group(desiredCapacity=2, ignore_changes=["desiredCapacity"])],
        [group(desiredCapacity=10, minSize=10)],
        [managed(ignore_changes=["scalingConfig"])],
    ],
    "missing-discovery-tags": [
        [group()],
        [group(tags={}, minSize=10)],
        [managed()],
        [group(tags={}), *(attached_tag(group(), key, value) for key, value in DISCOVERY.items())],
        [group(tags={"AmazonECSManaged": "true"})],
    ],
    "no-on-demand-fallback": [
        [group(labels={"lifecycle": "Ec2Spot"}, taints={"spot": "true:PreferNoSchedule"}), ON_DEMAND],
        [managed(), managed("fallback", capacityType="ON_DEMAND")],
    ],
    "template-tags-wrong": [
        *([template(each), group(**TRUE_TAGS)] for each in USER_DATA),
        [template(BOOTSTRAP.format("team=${TEAM}", "")), group(**TRUE_TAGS)],
        [template(SCRIPT + "# --node-labels=team=old\n"), group(**TRUE_TAGS)],
        [template(SCRIPT, name="another"), group(labels={"team": "web"})],
        [template(SCRIPT + BOOTSTRAP.format("team=web", "db=true:NoExecute")), group(**TRUE_TAGS)],
        [template("bootstrap.sh --node-labels=team=data; echo"), group(labels={"team": "data"})],
        [template(SCRIPT), group(labels={"team": "web"}, template_id="lt-elsewhere")],
    ],
    "template-tags-incomplete": [
        *([template(each), group(**TRUE_TAGS)] for each in USER_DATA),
        [template(BOOTSTRAP.format("$(cat /etc/labels | tr ' ' ,)", "")), group(labels={"team": "data"})],
        [template(BOOTSTRAP.format("", "")), group(labels={"topology.ebs.csi.aws.com/zone": "us-east-1a"})],
    ],
    "vcpu-ceiling": [
        [group(), managed(types=[])],
        [group(maxSize=9000), autoscaler(FOR_PROD, "--max-nodes-total=50")],
        [group(maxSize=9000), autoscaler("--cores-total=0:500")],
    ],
    "price-expander": [
        [autoscaler(PRIORITY)],
        [autoscaler("--cloud-provider=gce", "--expander=price")],
        [deployment(container={"image": UNKNOWN, "args": ["--expander=price"]})],
        [deployment(container={"image": "cluster-autoscaler-exporter:1", "args": ["--expander=price"]})],
    ],
    "autoscaler-version": [
        [cluster(), autoscaler(tag="v1.35.0@sha256:00")],
        [cluster(), release(image={"tag": "v1.35.2"})],
        [cluster("test", version="1.33"), cluster(), autoscaler(FOR_PROD)],
    ],
    "autoscaler-on-spot": [
        [autoscaler(**placement.on_demand_only().spec)],
        [autoscaler(**placement.on_demand_only().spec), managed(), group(labels={"eks-spot/capacity-type": "spot"})],
        [autoscaler(), group(taints={"spot": ":NoSchedule"}), ON_DEMAND],
        [autoscaler(nodeSelector={"role": "system"}), group()],
    ],
    "priorities-missing": [
        [autoscaler(PRIORITY), priorities()],
        [autoscaler()],
        [release(extraArgs={"expander": "priority"}, expanderPriorities="10: ['.*']")],
    ],
    "priorities-malformed": [
        [priorities("\ufeff# ours\r\n'10':\r\n  - .*\r\n-1:\r\n50: [1.10, '(?i)spot\\z', '\\pL']\r\n")],
        [Given("kubernetes:core/v1:ConfigMap", "queue", {"data": {"priorities": "low, high"}})],
    ],
    "priorities-misplaced": [
        [priorities(), autoscaler(PRIORITY)],
        [priorities(namespace="scaling")],
        [Given("kubernetes:core/v1:ConfigMap", "autoscaler-notes", {"data": {"owner": "platform"}})],
        [replace(priorities(namespace=None), provider_inputs={"namespace": "kube-system"}), autoscaler(PRIORITY)],
        [
            priorities(),
            deployment(
                namespace="kube-system",
                container={"image": "cluster-autoscaler", "args": ["--namespace=$(OWN)"], "env": [OWN_NAMESPACE]},
            ),
        ],
    ],
    "priorities-unused": [[priorities(), autoscaler(PRIORITY)], [priorities()]],
    "priorities-quoted": [[priorities()], [priorities(json.dumps({10: [".*"]})), autoscaler()]],
    "unmatched-group": [
        [priorities("10: ['^spot-']\n0: ['^eks-managed-']"), group(), managed()],
        [priorities("10: ['^x']"), group(minSize=10), group("untagged", tags={})],
        [priorities("10: ['^x']"), group(), autoscaler(FOR_PROD + "2")],
        [priorities("10: ['^x']", ignore_changes=["data"]), group()],
    ],
    "budget-blocks-eviction": [
        [budget(maxUnavailable="1%"), deployment(replicas=1)],
        [budget(minAvailable="75%"), deployment(replicas=4)],
        [budget(minAvailable=2), deployment(), pod_autoscaler(2, 3)],
        [budget(minAvailable=2, namespace="other"), deployment()],
        [budget(minAvailable=1), deployment(replicas=0)],
        [budget(minAvailable=3), deployment(replicas=1), deployment(replicas=5, kind="Rollout")],
    ],
    "no-requests": [
        [deployment(container={"resources": {"limits": REQUESTS["requests"]}}, initContainers=[{"name": "once"}])],
        [deployment(container={"resources": None}, resources=REQUESTS)],
    ],
    "single-replica-on-spot": [
        [deployment(), group()],
        [deployment(replicas=1), ON_DEMAND],
        [deployment(replicas=None), pod_autoscaler(2, 5), group()],
        [deployment(replicas=1, **placement.on_demand_only().spec)],
        [deployment(replicas=1, nodeSelector={"kubernetes.io/arch": "arm64"}), group()],
    ],
    "imdsv1": [
        [template(metadataOptions={"httpTokens": "required"})],
        [template(metadataOptions={"httpEndpoint": "disabled"})],
    ],
    "unencrypted-disks": [
        [template(**ENCRYPTED), managed(launchTemplate={"id": UNKNOWN}), storage_class(encrypted="true")]
    ],
    "unscoped-scaling-rights": [
        [rights("autoscaling:Describe*")],
        [rights(Effect="Deny")],
        [rights(Condition=tagged("prod"))],
        [rights(Resource=["arn:aws:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/prod-*"])],
    ],
    "open-endpoint": [
        [cluster(vpcConfig={"endpointPublicAccess": False})],
        [cluster(vpcConfig={"publicAccessCidrs": ["203.0.113.0/24"]})],
    ],
}

IN_DOUBT = [
    ("budget-blocks-eviction", [budget(minAvailable=1), deployment(replicas=None)], "something outside the stack"),
    (
        "budget-blocks-eviction",
        [budget(minAvailable=2), replace(deployment(), ignore_changes=["spec.replicas"])],
        "outside",
    ),
    ("priorities-misplaced", [priorities(), autoscaler("--namespace=$(SOME)")], "only settled in the pod"),
    (
        "priorities-misplaced",
        [priorities(namespace="a"), replace(autoscaler(), provider="new", provider_inputs={"kubeconfig": UNKNOWN})],
        "on the same cluster",
    ),
    (
        "priorities-missing",
        [autoscaler(PRIORITY), Given("kubernetes:core/v1:ConfigMap", "dns-autoscaler", {"data": UNKNOWN})],
        "data",
    ),
    ("autoscaler-version", [cluster(), autoscaler(tag="latest")], "names no version"),
]
"""What may be a mistake, and must be neither refused nor passed."""
