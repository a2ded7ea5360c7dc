"""Clusters for property tests."""

from random import Random

from hypothesis import strategies as st

from benchmarks.generated import KINDS, generate
from eks_spot.model import keys
from tests.builders import Files, daemon_set, group, node, pod, snapshot
from tests.scaler.plan_check import pool_size

_TOLERATING = [{"key": "team", "operator": "Exists"}]


@st.composite
def clusters(draw):
    cents = st.integers(2, 60).map(lambda count: count / 100)
    groups = [
        group(
            f"g{number}",
            f"{cpu}m",
            draw(cents),
            memory=f"{gib}Gi",
            taints={"team": "a:NoSchedule"} if number == 3 else {},
            MaxSize=draw(st.integers(6, 8)),
            MinSize=draw(st.sampled_from([0, 0, 1])) if number == 0 else 0,
        )
        for number, (cpu, gib) in enumerate([(8000, 32), (4000, 8), (2000, 16), (4000, 16)])
    ]
    apps = [
        (f"app{number}", draw(st.integers(0, 1800)), draw(st.integers(0, 4000)), draw(st.booleans()))
        for number in range(draw(st.integers(1, 4)))
    ]
    nodes = []
    for number in range(draw(st.integers(1, 6))):
        held = draw(st.lists(st.sampled_from(apps), max_size=4))
        held = [pod(app, f"{cpu}m", f"{mib}Mi", tolerations=_TOLERATING * tolerant) for app, cpu, mib, tolerant in held]
        nodes.append(node(f"n{number}", groups[0], held))
    agent = daemon_set("agent", {"requests": {"cpu": "200m", "memory": "100Mi"}}, tolerations=[{"operator": "Exists"}])
    return snapshot(*nodes, groups=groups, objects=[agent])


def generated(seed, most_nodes=9):
    """Files of each kind in turn. Every third has tight limits on its groups, and the next one on its pool."""
    random, kind = Random(seed), sorted(KINDS)[seed % len(KINDS)]
    nodes = random.randint(4, most_nodes)
    files = generate(kind, nodes=nodes, seed=seed, shapes=random.choice(["wide", "default"]))
    limits = {keys.POOL_MAX_NODES_TAG: nodes + random.randint(0, 4)}
    if seed % 6 == 5:
        _, vcpus, gpus = pool_size(member.group for member in files.read().members.values())
        limits = {keys.POOL_MAX_VCPUS_TAG: vcpus + random.randint(0, 24), keys.POOL_MAX_GPUS_TAG: gpus + seed % 5}
    for each in files.groups["AutoScalingGroups"]:
        if seed % 3 == 1:
            each["MinSize"] = min(each["DesiredCapacity"], random.choice([0, 0, 0, 1]))
            each["MaxSize"] = each["DesiredCapacity"] + random.randint(0, 2)
        elif seed % 3 == 2:
            each["Tags"] += [
                {"Key": key, "Value": str(most)} for key, most in {keys.POOL_TAG: "apps", **limits}.items()
            ]
    return files


def disguised(files, seed):
    """The same cluster in another order, with other names for its nodes and pods."""
    random = Random(seed)
    items, groups = (random.sample(each, len(each)) for each in (files.items, files.groups["AutoScalingGroups"]))
    nodes = {item["metadata"]["name"]: f"node-{place}" for place, item in enumerate(items) if item["kind"] == "Node"}
    for place, item in enumerate(items):
        metadata, spec = item["metadata"], item["spec"]
        if item["kind"] == "Node":
            name = nodes[metadata["name"]]
            labels = {**metadata["labels"], keys.HOSTNAME_LABEL: name}
            items[place] = {**item, "metadata": {**metadata, "name": name, "labels": labels}}
        elif item["kind"] == "Pod":
            metadata = {**metadata, "name": f"pod-{place}", "uid": f"uid-{place}"}
            items[place] = {**item, "metadata": metadata, "spec": {**spec, "nodeName": nodes[spec["nodeName"]]}}
    return Files(items, {"AutoScalingGroups": groups}, random.sample(files.prices, len(files.prices)))
