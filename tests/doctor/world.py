"""A cluster and its account as plain data, for a test to spoil: one of our components', and one of managed groups."""

import copy
import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from eks_spot.model import keys
from pulumi_eks_spot import ScalerSettings, SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.builders import TEMPLATE
from tests.components.declared import bare_cluster, of_kind, only, tags_of

ACCOUNT, REGION, ZONES = "123456789012", "us-east-1", ["us-east-1a", "us-east-1b"]
ROLE = f"arn:aws:iam::{ACCOUNT}:role/autoscaler"
DAY = 86_400
_READ = ["get", "list", "watch"]


def ago(seconds):
    return datetime.fromtimestamp(time.time() - seconds, UTC)


def status_text(age=5, state="Running", health="Healthy", groups=()):
    report = {"clusterWide": {"health": {"status": health}}, "nodeGroups": list(groups)}
    rest = "".join(f"{key}: {json.dumps(value)}\n" for key, value in report.items())
    return f"autoscalerStatus: {state}\n{rest}time: {ago(age):%Y-%m-%d %H:%M:%S.%f} +0000 UTC\n"


def item(kind, name, namespace=keys.NAMESPACE, **body):
    return {"kind": kind, "metadata": {"name": name, **({"namespace": namespace} if namespace else {})}, **body}


def runner(name, image, *args, kind="Deployment", namespace=keys.NAMESPACE, env=(), **pod):
    variables = [{"name": key, "value": value} for key, value in dict(env).items()]
    container = {"name": name, "image": image, "args": list(args), "env": variables}
    return item(kind, name, namespace, spec={"template": {"spec": {"containers": [container], **pod}}})


@dataclass
class World:
    name: str
    version: str
    objects: list = field(default_factory=list)
    groups: list = field(default_factory=list)
    hooks: dict = field(default_factory=dict)
    ages: dict = field(default_factory=dict)
    """Of instances, in seconds."""
    policy: dict = field(default_factory=dict)
    association: tuple = ()
    """The namespace and service account that Pod Identity gives the role to."""
    waiting: list | None = field(default_factory=lambda: [0])
    """The queue's messages at each look, of which the last lasts. None if there is no queue."""
    rule_state: str = "ENABLED"
    refused: set = field(default_factory=set)
    """The AWS actions and Kubernetes resources that the doctor's user has no right to."""

    def find(self, kind, name):
        (found,) = (each for each in self.objects if each["kind"] == kind and name in each["metadata"]["name"])
        return found

    def remove(self, kind, name):
        self.objects.remove(self.find(kind, name))

    def group(self, words):
        return next(each for each in self.groups if words in each["AutoScalingGroupName"])

    @property
    def spot(self):
        return self.group("spot")

    @property
    def distribution(self):
        return self.spot["MixedInstancesPolicy"]["InstancesDistribution"]

    @property
    def autoscaler(self):
        return self.find("Deployment", "cluster-autoscaler")

    def container(self, place=0):
        return self.autoscaler["spec"]["template"]["spec"]["containers"][place]

    def set_flag(self, flag, value, place=0):
        """None takes it away."""
        container = self.container(place)
        key = "args" if container.get("args") else "command"
        container[key] = [each for each in container[key] if not each.startswith(f"--{flag}=")]
        container[key] += [] if value is None else [f"--{flag}={value}"]

    def set_types(self, *types, **each_has):
        overrides = [{"InstanceType": name, **each_has} for name in types]
        self.spot["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"] = overrides

    def tag(self, key, value, group=None):
        group = group or self.spot
        group["Tags"] = [each for each in group["Tags"] if each["Key"] != key]
        group["Tags"] += [] if value is None else [{"Key": key, "Value": value}]

    def set_status(self, **how):
        self.find("ConfigMap", "autoscaler-status")["data"]["status"] = status_text(**how)

    def set_priorities(self, text, namespace=None):
        name, namespace = keys.PRIORITY_CONFIG_MAP, namespace or self.autoscaler["metadata"]["namespace"]
        self.objects = [each for each in self.objects if each["metadata"]["name"] != name]
        self.objects += [] if text is None else [item("ConfigMap", name, namespace, data={"priorities": text})]

    def revoke(self, resource, verb):
        for rule in (rule for each in self.objects for rule in each.get("rules", ()) if resource in rule["resources"]):
            rule["verbs"] = [each for each in rule["verbs"] if each != verb]

    def disallow(self, action):
        for statement in self.policy["Statement"]:
            statement["Action"] = [each for each in statement["Action"] if each != action]

    def add_group(self, name, types, tags, *, spot=False, zones=ZONES, sizes=(0, 10), **fields):
        arn = f"arn:aws:autoscaling:{REGION}:{ACCOUNT}:autoScalingGroup:id:autoScalingGroupName/{name}"
        distribution = {"OnDemandPercentageAboveBaseCapacity": 0 if spot else 100}
        template = {"LaunchTemplateSpecification": {"LaunchTemplateId": "lt-1", "Version": "1"}}
        policy = {
            "LaunchTemplate": {**template, "Overrides": [{"InstanceType": each} for each in types]},
            "InstancesDistribution": {**distribution, "SpotAllocationStrategy": "price-capacity-optimized"},
        }
        group = {
            "AutoScalingGroupName": name,
            "AutoScalingGroupARN": arn,
            "AvailabilityZones": list(zones),
            "MinSize": sizes[0],
            "MaxSize": sizes[1],
            "DesiredCapacity": 0,
            "Instances": [],
            "MixedInstancesPolicy": policy,
            "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
            **fields,
        }
        self.groups.append(group)
        return group

    def add_managed(self, name, types, **more):
        ownership = {f"kubernetes.io/cluster/{self.name}": "owned", keys.cluster_tag(self.name): "owned"}
        tags = {**ownership, keys.ENABLED_TAG: "true", "eks:cluster-name": self.name, "eks:nodegroup-name": name}
        group = self.add_group(f"eks-{name}-5ac7e2c1-0b1c-4e0f-9d3a-7f2b6c8d9e10", types, tags, **more)
        self.hooks[group["AutoScalingGroupName"]] = {"Terminate-LC-Hook": 1800}
        return group

    def add_instance(self, group, age=DAY, state="InService"):
        self.ages[key := f"i-{len(self.ages):017x}"] = age
        kind = group["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"][0]["InstanceType"]
        place = {"AvailabilityZone": group["AvailabilityZones"][0], "LifecycleState": state}
        launched = {"LaunchTemplate": {"LaunchTemplateId": "lt-1", "Version": "1"}}
        group["Instances"].append({"InstanceId": key, "InstanceType": kind, **place, **launched})
        return key

    def add_node(self, name, group, labels=(), taints=(), age=DAY):
        """As its group's tags describe it, where they do."""

        def tagged(kind):
            pairs = ((each["Key"].partition(f"{TEMPLATE}/{kind}/")[2], each["Value"]) for each in group["Tags"])
            return {key: value for key, value in pairs if key}

        node = item("Node", name, None)
        node["metadata"] |= {"labels": tagged("label") | dict(labels), "creationTimestamp": ago(age).isoformat()}
        written = [(key, *text.split(":")) for key, text in (tagged("taint") | dict(taints)).items()]
        node["spec"] = {
            "providerID": f"aws:///{ZONES[0]}/{self.add_instance(group, age)}",
            "taints": [{"key": key, "value": value, "effect": effect} for key, value, effect in written],
        }
        node["status"] = {
            "allocatable": {"cpu": "1930m", "memory": "7Gi", "pods": "29"} | tagged("resources"),
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"kubeletVersion": f"v{self.version}.1-eks-113cf36"},
        }
        self.objects.append(node)

    def add_pods(self, name, *nodes, namespace="shop", age=DAY, requests=(("cpu", 1), ("memory", "1Gi")), **spec):
        """Of a Deployment of that name, one on each node."""

        def owned(kind, own_name, owner_kind, owner, **body):
            made = item(kind, own_name, namespace, **body)
            made["metadata"] |= {"labels": {"app": name}, "creationTimestamp": ago(age).isoformat()}
            made["metadata"]["ownerReferences"] = [{"kind": owner_kind, "name": owner, "controller": True}]
            self.objects.append(made)

        owned("ReplicaSet", f"{name}-1", "Deployment", name, spec={"replicas": len(nodes)})
        for place, node in enumerate(nodes):
            pod = {"nodeName": node, "containers": [{"resources": {"requests": dict(requests)}}], **spec}
            owned("Pod", f"{name}-1-{place}", "ReplicaSet", f"{name}-1", spec=pod)

    def add_budget(self, name, desired=1, allowed=0, **spec):
        spec, status = {"selector": {"matchLabels": {"app": "web"}}, **spec}, {"disruptionsAllowed": allowed}
        self.objects.append(
            item("PodDisruptionBudget", name, "shop", spec=spec, status={**status, "desiredHealthy": desired})
        )

    def write_by_hand(self, folder):
        """As kubectl and the AWS CLI would, and with no prices."""
        header = {"version": 1, "taken_at": ago(0).isoformat(), "cluster": self.name, "region": REGION}
        (folder / "snapshot.json").write_text(json.dumps(header))
        (folder / "cluster.json").write_text(json.dumps({"kind": "List", "items": self.objects}))
        (folder / "groups.json").write_text(json.dumps({"AutoScalingGroups": self.groups}))
        return folder


@cache
def small_stack(mode="on"):
    def program():
        SpotNodePool("general", cluster=bare_cluster(scaler=ScalerSettings(image="s:1", mode=mode)), like="m5.large")

    return evaluate(program)


def built_by_us(declared=None):
    """What a program declares, running: two system nodes, and one spot node with the pods of `web`."""
    declared = declared or small_stack()
    cluster = only(declared, "cluster:Cluster").inputs
    world = World(cluster["name"], cluster["version"], policy=json.loads(only(declared, "RolePolicy").inputs["policy"]))
    world.association = (keys.NAMESPACE, keys.AUTOSCALER)
    # Pulumi's protocol makes every number a float.
    objects = json.dumps([each.inputs for each in declared if "kind" in each.inputs])
    world.objects = json.loads(objects, parse_float=lambda text: int(float(text)))
    for group in sorted(of_kind(declared, "Group").values(), key=lambda each: each.name):
        tags, policy = tags_of(group), group.inputs["mixedInstancesPolicy"]
        distribution = policy["instancesDistribution"]
        made = world.add_group(
            group.inputs["name"],
            [each["instanceType"] for each in policy["launchTemplate"]["overrides"]],
            tags,
            spot=not distribution["onDemandPercentageAboveBaseCapacity"],
            zones=[tags[keys.LABEL_TAG_PREFIX + keys.ZONE_LABEL]],
            sizes=(int(group.inputs["minSize"]), int(group.inputs["maxSize"])),
        )
        made["MixedInstancesPolicy"]["InstancesDistribution"]["SpotAllocationStrategy"] = distribution[
            "spotAllocationStrategy"
        ]
    for hook in (each.inputs for each in of_kind(declared, "LifecycleHook").values()):
        world.hooks[hook["autoscalingGroupName"]] = {hook["name"]: int(hook["heartbeatTimeout"])}
    if len(world.autoscaler["spec"]["template"]["spec"]["containers"]) > 1:
        world.find("Lease", keys.SCALER_LEASE)["spec"] = {"holderIdentity": "a", "renewTime": ago(2).isoformat()}
    system = world.add_managed("system", ["t3.medium"], sizes=(2, 2))
    return _running(world, system, {keys.SYSTEM_TAINT: "true:NoSchedule"})


def of_managed_groups():
    """As eksctl and Helm leave it: groups over zones with no template tags, and the autoscaler in its own namespace."""
    world, home, account = World("prod", "1.33"), "scaling", "ca-aws-cluster-autoscaler"
    general = world.add_managed("general", ["m5.large"], sizes=(2, 6))
    world.add_managed("spot", ["m5.large", "m5a.large", "m6i.large"], spot=True)
    discovery = f"--node-group-auto-discovery=asg:tag={keys.ENABLED_TAG},{keys.cluster_tag('prod')}"
    image = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.0"
    deployment = runner(account, image, namespace=home, env={"TOKEN": "hunter2"}, serviceAccountName=account)
    flags = ["--cloud-provider=aws", f"--namespace={home}", discovery, "--expander=priority", "--v=4"]
    deployment["spec"]["template"]["spec"]["containers"][0]["command"] = ["./cluster-autoscaler", *flags]
    service_account = item("ServiceAccount", account, home)
    service_account["metadata"]["annotations"] = {"eks.amazonaws.com/role-arn": ROLE}
    world.objects += [deployment, service_account, *_charts_roles(home, account)]
    world.set_priorities("10:\n  - .*\n50:\n  - .*spot.*\n")
    reading = ["DescribeAutoScalingGroups", "DescribeScalingActivities"]
    resizing = ["autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup"]
    ours = {"StringEquals": {f"autoscaling:ResourceTag/{keys.cluster_tag('prod')}": "owned"}}
    node_groups = f"arn:aws:eks:{REGION}:{ACCOUNT}:nodegroup/prod/*"
    world.policy["Statement"] = [
        {"Effect": "Allow", "Action": [f"autoscaling:{each}" for each in reading], "Resource": "*"},
        {"Effect": "Allow", "Action": resizing, "Resource": "*", "Condition": ours},
        {"Effect": "Allow", "Action": ["eks:DescribeNodegroup"], "Resource": node_groups},
    ]
    return _running(world, general, {})


def _running(world, system, taints):
    metadata = world.autoscaler["metadata"]
    for name in ("system-1", "system-2"):
        world.add_node(name, system, {keys.MANAGED_MARKET_LABEL: "ON_DEMAND"}, taints)
    world.add_node("spot-1", world.spot)
    world.add_pods(metadata["name"], "system-1", "system-2", namespace=metadata["namespace"])
    world.add_pods("web", "spot-1", "spot-1")
    world.add_pods("metrics-server", "system-1", namespace=keys.NAMESPACE, requests={"cpu": "100m"})
    status = item("ConfigMap", keys.AUTOSCALER_STATUS_CONFIG_MAP, metadata["namespace"], data={"status": status_text()})
    others = [runner("coredns", "eks/coredns:v1"), item("ConfigMap", "kube-root-ca.crt")]
    world.objects = copy.deepcopy([*world.objects, status, *others])
    return world


def _charts_roles(home, account):
    """The chart grants no get of budgets, nor of any ConfigMap but two, and nothing of resource.k8s.io."""

    def rules(*rows):
        return [
            {"apiGroups": [group], "resources": resources.split(), "verbs": verbs, "resourceNames": names}
            for group, resources, verbs, *names in rows
        ]

    core = "namespaces pods services replicationcontrollers persistentvolumeclaims persistentvolumes"
    everywhere = rules(
        ("", "events", ["create", "patch"]),
        ("", "pods/eviction", ["create"]),
        ("", "nodes", [*_READ, "update"]),
        ("", core, _READ),
        ("batch", "jobs", _READ),
        ("policy", "poddisruptionbudgets", ["list", "watch"]),
        ("apps", "daemonsets replicasets statefulsets", _READ),
        ("storage.k8s.io", "storageclasses csinodes csidrivers csistoragecapacities volumeattachments", _READ),
        ("coordination.k8s.io", "leases", ["create"]),
        ("coordination.k8s.io", "leases", ["get", "update"], keys.AUTOSCALER),
    )
    at_home = rules(
        ("", "configmaps", ["create", "list", "watch"]),
        ("", "configmaps", ["get", "update", "delete"], keys.AUTOSCALER_STATUS_CONFIG_MAP, keys.PRIORITY_CONFIG_MAP),
    )
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": home}]
    return [
        each
        for kind, namespace, granted in [("ClusterRole", None, everywhere), ("Role", home, at_home)]
        for each in (
            item(kind, account, namespace, rules=granted),
            item(f"{kind}Binding", account, namespace, subjects=subjects, roleRef={"kind": kind, "name": account}),
        )
    ]
