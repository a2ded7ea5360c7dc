"""Runs the pack's policies in the engine's order, on resources written as the engine sends them."""

import base64
import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from pulumi_policy import (
    PolicyProviderResource,
    PolicyResource,
    PolicyResourceOptions,
    ResourceValidationArgs,
    ResourceValidationPolicy,
    StackValidationArgs,
)
from pulumi_policy.proxy import UNKNOWN_STRING_VALUE, UnknownValueError, unknown_checking_proxy

from pulumi_eks_spot_policies import policies
from tests.builders import TEMPLATE

UNKNOWN = UNKNOWN_STRING_VALUE
DISCOVERY = {"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/prod": "owned"}
REQUESTS = {"requests": {"cpu": "100m", "memory": "64Mi"}}


@dataclass
class Given:
    type: str
    name: str
    inputs: dict
    ignore_changes: tuple = ()
    depends_on: tuple = ()
    provider: str = "default"
    provider_inputs: dict = field(default_factory=dict)
    urn: str = ""

    def __post_init__(self):
        self.urn = self.urn or f"urn:pulumi:s::p::{self.type}::{self.name}"


class Report(NamedTuple):
    findings: dict
    """Messages by rule."""
    doubts: dict


def run_pack(resources, config=None, only=None, **options):
    report = Report({}, {})
    pack = policies(**options)

    def run(policy, arguments):
        def violation(message, urn=None):
            report.findings.setdefault(policy.name, []).append(message.removeprefix("\n"))

        try:
            policy.validate(arguments, violation)
        except UnknownValueError as doubt:
            assert "the rule failed" not in doubt.message, doubt.message
            report.doubts.setdefault(policy.name, []).append(doubt.message)

    final = {each.urn: PolicyResource(*_described(each, _outputs(each)), None, [], {}) for each in resources}
    for each in resources:
        final[each.urn].property_dependencies = {"any": [final[urn] for urn in each.depends_on if urn in final]}
    for policy in sorted(pack, key=lambda each: not isinstance(each, ResourceValidationPolicy)):
        settings = (config or {}).get(policy.name)
        if isinstance(policy, ResourceValidationPolicy):
            if only in (None, policy.name) or policy.name == "imdsv1":
                for each in resources:
                    run(policy, ResourceValidationArgs(*_described(each, each.inputs), settings))
        elif only in (None, policy.name):
            run(policy, StackValidationArgs(list(final.values()), settings))
    return report


def from_declared(declared):
    return [
        Given(each.type, each.name, each.inputs, each.ignore_changes, each.depends_on, each.provider, urn=each.urn)
        for each in declared
    ]


def _outputs(given):
    """As before a cluster exists, Kubernetes objects have none."""
    return {} if given.type.startswith("kubernetes:") else {"id": f"{given.name}-id", **given.inputs}


def _described(given, properties):
    options = PolicyResourceOptions(False, list(given.ignore_changes), None, [], None, [])
    provider = PolicyProviderResource("", unknown_checking_proxy(given.provider_inputs), given.provider, given.provider)
    return given.type, unknown_checking_proxy(_as_sent(properties)), given.urn, given.name, options, provider


def _as_sent(value):
    """Every number is a float, and nothing is null."""
    if isinstance(value, dict):
        return {key: _as_sent(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_as_sent(item) for item in value]
    return float(value) if type(value) is int else copy.copy(value)


def group(
    name="spot",
    types=("m5.large", "m5a.large", "m6i.large"),
    *,
    on_demand=0,
    distribution=(),
    tags=DISCOVERY,
    labels=(),
    taints=(),
    ignore_changes=(),
    depends_on=(),
    template_id="nodes-id",
    **inputs,
):
    tags = {
        **tags,
        **{f"{TEMPLATE}/label/{key}": value for key, value in dict(labels).items()},
        **{f"{TEMPLATE}/taint/{key}": value for key, value in dict(taints).items()},
    }
    policy = {
        "launchTemplate": {
            "launchTemplateSpecification": {"launchTemplateId": template_id},
            "overrides": [each if isinstance(each, dict) else {"instanceType": each} for each in types],
        },
        "instancesDistribution": {
            "onDemandPercentageAboveBaseCapacity": on_demand,
            "spotAllocationStrategy": "price-capacity-optimized",
            **dict(distribution),
        },
    }
    usual = {
        "name": f"{name}-1a2b3c4",
        "minSize": 0,
        "maxSize": 10,
        "vpcZoneIdentifiers": ["subnet-a"],
        "mixedInstancesPolicy": policy,
        "tags": [{"key": key, "value": value} for key, value in tags.items()],
    }
    return Given("aws:autoscaling/group:Group", name, usual | inputs, ignore_changes, depends_on)


def managed(name="managed", types=("m5.large", "m5a.large", "m6i.large"), ignore_changes=(), **inputs):
    usual = {
        "clusterName": "prod",
        "nodeGroupName": name,
        "instanceTypes": list(types),
        "capacityType": "SPOT",
        "scalingConfig": {"minSize": 0, "desiredSize": 0, "maxSize": 10},
    }
    return Given("aws:eks/nodeGroup:NodeGroup", name, usual | inputs, ignore_changes)


def template(user_data="", name="nodes", **inputs):
    data = user_data if isinstance(user_data, bytes) else user_data.encode()
    return Given("aws:ec2/launchTemplate:LaunchTemplate", name, {"userData": base64.b64encode(data).decode(), **inputs})


def cluster(name="prod", **inputs):
    return Given("aws:eks/cluster:Cluster", name, {"name": name, "version": "1.35", **inputs})


def deployment(name="web", replicas=2, container=(), *, kind="Deployment", namespace="shop", **pod):
    containers = [{"name": name, "image": name, "resources": REQUESTS, **dict(container)}]
    spec = {"template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **pod}}}
    inputs = {"metadata": {"name": name, "namespace": namespace}, "spec": {"replicas": replicas, **spec}}
    return Given(f"kubernetes:apps/v1:{kind}", name, inputs)


def autoscaler(*flags, tag="v1.35.2", **pod):
    image = f"registry.k8s.io/autoscaling/cluster-autoscaler:{tag}"
    return deployment(
        "ca",
        container={"image": image, "command": ["/cluster-autoscaler"], "args": list(flags)},
        namespace="kube-system",
        **pod,
    )


def release(**values):
    inputs = {"chart": "cluster-autoscaler", "namespace": "kube-system", "values": values}
    return Given("kubernetes:helm.sh/v3:Release", "chart", inputs)


def priorities(text="10: ['.*']", *, key="priorities", ignore_changes=(), **metadata):
    metadata = {"name": "cluster-autoscaler-priority-expander", "namespace": "kube-system", **metadata}
    return Given(
        "kubernetes:core/v1:ConfigMap", "expander", {"metadata": metadata, "data": {key: text}}, ignore_changes
    )


def budget(name="budget", app="web", namespace="shop", **spec):
    inputs = {"metadata": {"namespace": namespace}, "spec": {"selector": {"matchLabels": {"app": app}}, **spec}}
    return Given("kubernetes:policy/v1:PodDisruptionBudget", name, inputs)
