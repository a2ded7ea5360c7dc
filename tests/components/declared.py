"""Evaluating small programs, and finding things in what they declare."""

import base64
import json

import yaml

from pulumi_eks_spot import ScalerSettings, SpotCluster, SpotNodePool
from pulumi_eks_spot.offline import evaluate

PREBUILT = ScalerSettings(image="scaler:1")


def bare_cluster(**arguments):
    scaler = PREBUILT if arguments.get("autoscaler", True) else None
    return SpotCluster(**{"name": "c", "general_pool": False, "scaler": scaler, **arguments})


def with_cluster(**arguments):
    return evaluate(lambda: bare_cluster(**arguments))


def with_pool(account=None, **arguments):
    return evaluate(lambda: SpotNodePool("p", cluster=bare_cluster(autoscaler=False), **arguments), account=account)


def of_kind(declared, kind):
    found = [each for each in declared if each.type.endswith((f":{kind}", f"/{kind}"))]
    by_name = {each.name: each for each in found}
    # Resources register in no fixed order, so either of two namesakes could be the one that is kept.
    assert len(by_name) == len(found), f"two of kind {kind} share a name: give more of the type, as in v1:Role"
    return by_name


def only(declared, kind):
    (found,) = of_kind(declared, kind).values()
    return found


def tags_of(group):
    return {tag["key"]: tag["value"] for tag in group.inputs["tags"]}


def types_of(group):
    return [each["instanceType"] for each in group.inputs["mixedInstancesPolicy"]["launchTemplate"]["overrides"]]


def user_data_of(template):
    return base64.b64decode(template.inputs["userData"]).decode()


def containers_of(declared):
    return {
        each["name"]: each for each in only(declared, "Deployment").inputs["spec"]["template"]["spec"]["containers"]
    }


def priority_map(declared):
    return next(each for each in of_kind(declared, "ConfigMap").values() if "data" in each.inputs)


def priorities_of(declared):
    return yaml.safe_load(priority_map(declared).inputs["data"]["priorities"])


def waits_for(declared, resource):
    """The names of all that must exist before it, however indirectly."""
    by_urn, seen, todo = {each.urn: each for each in declared}, set(), list(resource.depends_on)
    while todo:
        if (urn := todo.pop()) not in seen:
            seen.add(urn)
            todo += by_urn[urn].depends_on
    return {f"{by_urn[urn].type.rpartition(':')[2]} {by_urn[urn].name}" for urn in seen}


def aws_rights(declared):
    """The statement that allows each action."""
    statements = json.loads(only(declared, "RolePolicy").inputs["policy"])["Statement"]
    return {action: statement for statement in statements for action in statement["Action"]}


def rights(declared):
    rules = [
        rule
        for kind in ("ClusterRole", "v1:Role")
        for each in of_kind(declared, kind).values()
        for rule in each.inputs.get("rules", [])
    ]
    return {(resource, verb) for rule in rules for resource in rule["resources"] for verb in rule["verbs"]}
