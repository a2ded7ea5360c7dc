"""Clusters whose groups have moved on to version 2 of their launch template."""

from dataclasses import replace

from msgspec import structs

from eks_spot.model.state import Interruption
from tests.builders import group, node, pods, snapshot

ZONAL = [group(f"spot-{zone}", "3920m", 0.075, zone=f"us-east-1{zone}", version=2) for zone in "abc"]
A, B, C = ZONAL
ON_HINTS = {"eks-spot/setting/replace_on_rebalance": "true"}


def old(name, of=A, held=None, **rest):
    """Full, unless it is told what to hold."""
    return node(name, of, pods(3, cpu="1200m") if held is None else held, version=1, **rest)


def six_nodes(groups=ZONAL, **rest):
    return snapshot(*(old(f"{of['name']}-{number}", of) for of in groups for number in (1, 2)), groups=groups, **rest)


def hint(instance_id, now):
    return Interruption(now, instance_id, "any.type", "any-zone")


def hinted(world, *names):
    hints = tuple(hint(f"i-{name}", world.now) for name in names)
    return replace(world, state=structs.replace(world.state, hints=hints))


def all_outdated(files):
    for each in files.groups["AutoScalingGroups"]:
        specification = {"LaunchTemplateId": "lt-1", "Version": "2"}
        each["MixedInstancesPolicy"]["LaunchTemplate"]["LaunchTemplateSpecification"] = specification
        for instance in each["Instances"]:
            instance["LaunchTemplate"] = {**specification, "Version": "1"}
    return files
