"""Fit, against the real kube-scheduler and DaemonSet controller.

EKS_SPOT_FIT_SEED gives other cases, and EKS_SPOT_FIT_PODS more of them. `pytest -rP` shows the counts.
"""

import math
import os
from collections import Counter, defaultdict

import msgspec
import pytest
from msgspec.structs import replace

from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.model.prices import Prices
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.pod_blockers import PodBlockers
from eks_spot.scheduling.hosts import Hosts
from eks_spot.scheduling.layout import Layout
from tests.builders import EAGER, group, node, snapshot
from tests.end_to_end import fit_oracle
from tests.end_to_end.fit_cases import CORDON, DEVICE, REQUIRED, RUNTIME_CLASS, Dice, Neighbourhood, manifest
from tests.end_to_end.fit_features import FEATURES, applies, without
from tests.lab.control_plane import ControlPlane
from tests.lab.programs import Processes, wait_for

pytestmark = pytest.mark.lab

SEED = os.environ.get("EKS_SPOT_FIT_SEED", "1")
PODS = int(os.environ.get("EKS_SPOT_FIT_PODS", "1000"))
PROBES_EACH = 10
ENOUGH = 2
"""Cases that a feature decides. The search for them is slow, so it stops there."""


@pytest.fixture
def processes(tmp_path):
    started = Processes(tmp_path)
    yield started
    started.stop()


@pytest.fixture
def plane(processes):
    started = ControlPlane(processes.folder, processes)
    started.start_api_server()
    started.add(RUNTIME_CLASS)
    return started


def listed(plane):
    return [{**item, "kind": name} for name, kind in KINDS.items() for item in plane.items(kind.path)]


def slimmed(item):
    """The managed fields are half of it, and would slow the search for deciding features."""
    return {**item, "metadata": {key: each for key, each in item["metadata"].items() if key != "managedFields"}}


def read(items):
    return [KINDS[item["kind"]].read(msgspec.convert(item, KINDS[item["kind"]].wire_type)) for item in items]


def name_of(item):
    return item["metadata"]["name"]


def our_fits(items, neighbourhood):
    objects = read(items)
    cluster = cluster_of(objects)
    layout = Layout(cluster)
    return {
        (probe.name, name)
        for probe in cluster.pending_pods
        if not probe.pod_class.unjudged and not shares_a_single_writer_volume(probe, objects)
        for name in layout.feasible(probe, neighbourhood.nodes)
    }


def shares_a_single_writer_volume(probe, objects):
    """No node is better than another for such a pod, so it is the planner that refuses, when asked to move it."""
    if not probe.claims:
        return False
    running = replace(probe, node="elsewhere")
    blockers = PodBlockers(Snapshot(now=0, cluster=cluster_of([*objects, running]), groups=(), prices=Prices({}, {})))
    return any("shares the volume" in found.detail for found in blockers.lasting(running, EAGER))


def deciding_features(features, items, neighbourhood, ours):
    """For each pair of a probe and a node."""
    named = {name_of(item): item for item in items if item["kind"] in ("Pod", "Node")}
    deciding = defaultdict(list)
    for feature in features:
        if (left := without(feature, items)) != items:
            for probe, name in ours ^ our_fits(left, neighbourhood):
                if applies(feature, named[probe], named[name], fits=(probe, name) in ours):
                    deciding[probe, name].append(feature)
    return deciding


def test_no_pod_is_said_to_fit_where_the_scheduler_refuses_it(plane, processes):
    neighbourhoods = [Neighbourhood(SEED, number, PROBES_EACH) for number in range(math.ceil(PODS / PROBES_EACH))]
    fit_oracle.build(plane, neighbourhoods)
    items_of = defaultdict(list)
    for item in listed(plane):
        items_of[name_of(item).partition("-")[0]].append(slimmed(item))
    probes = [item for each in neighbourhoods for item in each.objects if name_of(item) in each.probes]
    feasible = fit_oracle.feasible_nodes(plane, processes, probes)

    cases, fits, decided, wrong_fits, wrong_refusals = 0, 0, Counter(), {}, {}
    for each in neighbourhoods:
        theirs = {(probe, name) for probe in each.probes for name in each.nodes if name in feasible[probe]}
        ours = our_fits(items_of[each.name], each)
        sought = [feature for feature in FEATURES if ours != theirs or decided[feature] < ENOUGH]
        deciding = deciding_features(sought, items_of[each.name], each, ours)
        cases, fits = cases + len(each.probes) * len(each.nodes), fits + len(theirs)
        wrong_fits |= {case: deciding[case] for case in sorted(ours - theirs)}
        wrong_refusals |= {case: deciding[case] for case in sorted(theirs - ours)}
        decided.update(feature for case in deciding.keys() - (ours ^ theirs) for feature in deciding[case])

    blamed = Counter(feature for features in wrong_refusals.values() for feature in features or ["no one feature"])
    lines = [
        f"seed {SEED}: {len(probes)} pods make {cases} cases of a pod and a node, of which {fits} fit",
        f"wrongly called a fit: {len(wrong_fits)}; wrongly refused: {len(wrong_refusals)}",
        *(f"  {count} of them hang on {feature}" for feature, count in blamed.most_common()),
    ]
    print(*lines, sep="\n")  # noqa: T201
    assert not wrong_fits
    assert len(wrong_refusals) <= 0.05 * fits, wrong_refusals
    assert 0.3 < fits / cases < 0.7
    assert not [feature for feature in FEATURES if not decided[feature]], "more pods are needed for these"


PRESSURES = {"node.kubernetes.io/memory-pressure": "MemoryPressure", "node.kubernetes.io/disk-pressure": "DiskPressure"}
LIMIT_RANGE = manifest(
    "LimitRange",
    "defaults",
    "limited",
    spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "150m"}, "default": {DEVICE: "1"}}]},
)


def random_group(dice, number):
    taints = {each["key"]: f"{each['value']}:{each['effect']}" for each in dice.taints() if dice.chance(0.4)}
    taints |= {key: ":NoSchedule" for key in (*PRESSURES, CORDON["key"]) if number % 2 and dice.chance(0.5)}
    zone = dice.choice(["us-east-1a", "us-east-1b"])
    made = group(f"group-{number}", "64", 1, memory="64Gi", zone=zone, labels=dice.node_labels(), taints=taints)
    made["allocatable"] |= {DEVICE: "200", "hugepages-2Mi": "1Gi", "ephemeral-storage": "99Gi", "nvidia.com/gpu": "99"}
    return made


def random_daemon_set(dice, number):
    spec = dice.sized_spec() | dice.maybe(0.15, runtimeClassName="sandbox", nodeSelector={"disk": "ssd"})
    # A LimitRange's defaults could pass the pod's own amounts.
    namespace = "limited" if "resources" not in spec and dice.chance(0.4) else "default"
    spec["containers"] += [dice.devices()] if "resources" not in spec and dice.chance(0.3) else []
    spec["tolerations"] = [dice.toleration() for _ in range(dice.randint(0, 3))]
    terms = [{"matchExpressions": [dice.node_requirement()]} for _ in range(dice.randint(1, 2))]
    spec |= dice.maybe(0.5, affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})
    spec |= {"nodeName": "elsewhere"} if number == 0 else {}
    return daemon_set(f"daemon-{number}", namespace, spec)


def daemon_set(name, namespace, pod_spec):
    labels = {"app": name}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod_spec}}
    return manifest("DaemonSet", name, namespace, api="apps/v1", spec=spec)


def launch(plane, wave, groups):
    """A node of each group. Returns once the DaemonSet controller and the scheduler have done with them."""
    for each in groups:
        item = node(f"{wave}-{each['name']}", each, unschedulable=CORDON["key"] in each["taints"])["item"]
        pressures = (PRESSURES[key] for key in each["taints"] if key in PRESSURES)
        item["status"]["conditions"] += [{"type": pressure, "status": "True"} for pressure in pressures]
        plane.add({"apiVersion": "v1", **item})

    def daemons():
        return plane.items(KINDS["DaemonSet"].path)

    def is_done(daemon):
        status = daemon["status"]
        current = status.get("observedGeneration") == daemon["metadata"]["generation"]
        return current and status["currentNumberScheduled"] == status["desiredNumberScheduled"]

    # The witness only waits for nodes to be ready. Once it has them all, so has the controller's cache.
    nodes, witness = len(plane.items("/api/v1/nodes")), "/apis/apps/v1/namespaces/default/daemonsets/witness"
    wait_for("the nodes to be seen", lambda: plane.get(witness)["status"]["desiredNumberScheduled"] == nodes)
    for each in daemons():
        plane.patch(
            f"{plane.collection_of({'apiVersion': 'apps/v1', 'kind': 'DaemonSet', **each})}/{name_of(each)}",
            {"spec": {"minReadySeconds": nodes}},
        )
    wait_for("the DaemonSets' pods", lambda: all(map(is_done, daemons())))
    wait_for("their binding", lambda: all("nodeName" in pod["spec"] for pod in plane.items("/api/v1/pods")))
    return cluster_of(read(listed(plane)))


def is_scheduled(plane, name, node_name, requests):
    named = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node_name]}]}
    spec = {
        "containers": [{"name": "main", "image": "app", "resources": {"limits": requests}}],
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [named]}}},
    }
    plane.add(manifest("Pod", name, spec=spec))
    path = f"/api/v1/namespaces/default/pods/{name}"
    wait_for("a verdict", lambda: plane.get(path)["status"].get("conditions"))
    return "nodeName" in plane.get(path)["spec"]


def test_a_new_node_gets_the_daemon_sets_that_were_foreseen_and_has_the_room_that_was(plane):
    dice = Dice(SEED)
    groups = [random_group(dice, number) for number in range(10)]
    plane.start_kubelets()
    plane.start_controllers()
    tolerant = [{"key": key, "operator": "Exists"} for key in ("dedicated", "special")]
    witness = daemon_set(
        "witness", "default", {"containers": [{"name": "main", "image": "app"}], "tolerations": tolerant}
    )
    daemons = [random_daemon_set(dice, number) for number in range(24)]
    for each in (manifest("Namespace", "limited"), LIMIT_RANGE, witness, *daemons):
        plane.add(each)

    cluster = cluster_of(read(listed(plane)))
    for wave in ("first", "second"):
        foreseen = {f"{wave}-{each.name}": Hosts(cluster).of_group(each) for each in snapshot(groups=groups).groups}
        cluster = launch(plane, wave, groups)
        for name, host in foreseen.items():
            assert {pod.owner for pod in host.awaited} == {pod.owner for pod in cluster.pods_on(name)}, name
        assert not [each.name for each in cluster.nodes if Hosts(cluster).of_node(each).awaited]

    # What admission adds to a template is known only from a pod, so the room is that of the second wave.
    for name, host in foreseen.items():
        room = {"cpu": f"{host.free.cpu}m", "memory": str(host.free.memory), DEVICE: str(host.extras[DEVICE])}
        assert is_scheduled(plane, f"{name}-filler", name, room)
    for number, (resource, least) in enumerate({"cpu": "1m", "memory": "1", DEVICE: "1"}.items()):
        assert not [name for name in foreseen if is_scheduled(plane, f"{name}-{number}", name, {resource: least})]
    assert 0.2 < sum(len(host.awaited) for host in foreseen.values()) / (len(groups) * len(daemons)) < 0.8
