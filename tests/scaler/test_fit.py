"""One small case for each rule of fit. tests/end_to_end/test_fit.py compares random ones with the real scheduler."""

import pytest

from eks_spot.planner import Reason, plan
from eks_spot.scheduling.layout import Layout
from tests.builders import BIG, EAGER, MEDIUM, SMALL, ZONE, controller, daemon_set, group, node, pod, pods, snapshot

ZONE_KEY = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
EBS, DEVICE = "ebs.csi.aws.com", "example.com/device"
OTHER_ZONE = group("other-zone", "1930m", 0.05, zone="us-east-1b")
WEB = {"matchLabels": {"app": "web"}}


def fits(probe, *nodes, objects=()):
    cluster = snapshot(*nodes, pending=[probe], objects=objects).cluster
    (waiting,) = cluster.pending_pods
    return "".join(Layout(cluster).feasible(waiting, [each.name for each in cluster.nodes]))


def launched(*nodes, **rest):
    return [new.group for move in plan(snapshot(*nodes, **rest), EAGER).moves for new in move.launch]


def offering(of, **amounts):
    return {**of, "allocatable": of["allocatable"] | amounts}


def asking(amounts, **spec):
    return pod(containers=[{"name": "main", "resources": {"limits": amounts}}], **spec)


def with_metadata(item, **fields):
    return {**item, "metadata": item["metadata"] | fields}


def on_nodes(**term):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


def near(selector=WEB, *, rule="podAffinity", **term):
    return {rule: {REQUIRED: [{"topologyKey": ZONE_KEY, "labelSelector": selector, **term}]}}


def apart(**term):
    return near(rule="podAntiAffinity", **term)


def spread(**fields):
    return {"topologySpreadConstraints": [{"topologyKey": ZONE_KEY, "maxSkew": 1, "labelSelector": WEB, **fields}]}


def listening(**port):
    return [{"ports": [{"containerPort": 80, **port}]}]


def mounting(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def volume(name, zone=None, *, mode="ReadWriteOnce", labels=(), **source):
    zonal = {"matchExpressions": [{"key": ZONE_KEY, "operator": "In", "values": [zone]}]}
    spec = source or {"csi": {"driver": EBS}}
    spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [zonal]}}} if zone else {}
    claim = {"volumeName": name, "accessModes": [mode]}
    return [
        {"kind": "PersistentVolume", "metadata": {"name": name, "labels": dict(labels)}, "spec": spec},
        {"kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": name}, "spec": claim},
    ]


def attach_limit(name, count):
    drivers = [{"name": EBS, "allocatable": {"count": count}}]
    return {"kind": "CSINode", "metadata": {"name": name}, "spec": {"drivers": drivers}}


def namespace(name, **labels):
    return {"kind": "Namespace", "metadata": {"name": name, "labels": labels}}


@pytest.mark.parametrize(("cpu", "taken"), [("1430m", "a"), ("1431m", "")])
def test_a_node_can_be_filled_to_the_last_millicore(cpu, taken):
    assert fits(pod(cpu=cpu), node("a", SMALL, [pod(cpu="500m")])) == taken


@pytest.mark.parametrize("name", ["pods", "ephemeral-storage", "nvidia.com/gpu", "hugepages-2Mi", DEVICE])
def test_every_resource_can_run_out(name):
    probe = asking({} if name == "pods" else {name: 1})
    one, two = (offering(group(f"has-{count}", "2", 1), **{name: count}) for count in "12")
    assert fits(probe, node("a", one, [probe]), node("b", two, [probe])) == "b"


def test_a_pods_own_limit_on_huge_pages_is_its_request():
    probe = asking({"hugepages-2Mi": "2Mi"}, resources={"limits": {"hugepages-2Mi": "4Mi"}})
    assert fits(probe, node("a", offering(SMALL, **{"hugepages-2Mi": "2Mi"}))) == ""


@pytest.mark.parametrize(
    ("operator", "values", "taken"),
    [
        ("In", ["4"], "a"),
        ("NotIn", ["4"], "bcd"),
        ("Exists", [], "abc"),
        ("DoesNotExist", [], "d"),
        ("Gt", ["4"], "b"),
        ("Lt", ["8"], "a"),
    ],
)
def test_node_affinity(operator, values, taken):
    nodes = [node(name, SMALL, labels={"cores": cores}) for name, cores in zip("abc", ["4", "8", "1_6"], strict=True)]
    probe = pod(affinity=on_nodes(matchExpressions=[{"key": "cores", "operator": operator, "values": values}]))
    assert fits(probe, *nodes, node("d", SMALL)) == taken


def test_a_selector_and_a_term_on_the_name_must_both_hold():
    not_a = on_nodes(matchFields=[{"key": "metadata.name", "operator": "NotIn", "values": ["a"]}])
    probe = pod(nodeSelector={ZONE_KEY: ZONE}, affinity=not_a)
    assert fits(probe, node("a", SMALL), node("b", SMALL), node("c", OTHER_ZONE)) == "b"


@pytest.mark.parametrize(
    ("toleration", "taken"),
    [
        ({"key": "team", "value": "red"}, "ab"),
        ({"key": "team", "value": "blue"}, "b"),
        ({"key": "team", "operator": "Exists", "effect": "NoExecute"}, "b"),
        ({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}, "bc"),
    ],
)
def test_taints_and_cordons(toleration, taken):
    hard, soft = ([{"key": "team", "value": "red", "effect": each}] for each in ("NoSchedule", "PreferNoSchedule"))
    nodes = node("a", SMALL, taints=hard), node("b", SMALL, taints=soft), node("c", SMALL, unschedulable=True)
    assert fits(pod(tolerations=[toleration]), *nodes) == taken


@pytest.mark.parametrize(
    ("probe", "resident", "taken"),
    [
        (pod("db", affinity=near()), pod(), "a"),
        (pod("db", affinity=near()), pod("db"), ""),
        (pod(affinity=near()), pod("db"), "ab"),
        (pod("db", affinity=apart()), pod(), "b"),
        (pod(), pod("db", affinity=apart()), "b"),
        (pod(affinity=apart()), with_metadata(pod(), deletionTimestamp="2026-03-02T00:00:00Z"), "b"),
        (pod(affinity=apart(namespaces=["bank"])), pod(), "ab"),
        (pod(affinity=apart(namespaceSelector={"matchLabels": {"team": "red"}})), pod(), "b"),
        (pod(affinity=apart(namespaceSelector={"matchLabels": {"team": "blue"}})), pod(), "ab"),
        (pod(affinity=apart(selector={}, matchLabelKeys=["app"])), pod("db"), "ab"),
        (pod(affinity=apart(selector={}, mismatchLabelKeys=["app"])), pod("db"), "b"),
    ],
)
def test_pod_affinity_and_anti_affinity(probe, resident, taken):
    nodes = node("a", SMALL, [resident]), node("b", OTHER_ZONE)
    assert fits(probe, *nodes, objects=[namespace("shop", team="red")]) == taken


def test_a_stored_pods_rule_does_not_follow_a_change_of_its_labels():
    relabelled = with_metadata(pod("db", affinity=apart(matchLabelKeys=["app"])), resourceVersion="7")
    assert fits(pod(), node("a", SMALL, [relabelled]), node("b", OTHER_ZONE)) == "b"


NO_TEAM = {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}


def test_anti_affinity_that_only_excludes_namespaces_covers_them_all():
    probe, nodes = pod(affinity=apart(namespaceSelector=NO_TEAM)), (node("a", SMALL, [pod()]), node("b", OTHER_ZONE))
    assert fits(probe, *nodes, objects=[namespace("shop", team="red")]) == "b"


@pytest.mark.parametrize(
    ("probe", "taken"),
    [
        (pod(**spread()), "b"),
        (pod(**spread(maxSkew=2)), "ab"),
        (pod(**spread(labelSelector={})), "ab"),
        (pod(**spread(topologyKey="rack")), ""),
        (pod(**spread(whenUnsatisfiable="ScheduleAnyway")), "ab"),
        (pod("db", **spread()), "ab"),
        (pod("db", **spread(labelSelector={}, matchLabelKeys=["app"])), "ab"),
        (pod(nodeSelector={ZONE_KEY: ZONE}, **spread()), "a"),
        (pod(nodeSelector={ZONE_KEY: ZONE}, **spread(minDomains=2)), ""),
        (pod(nodeSelector={ZONE_KEY: ZONE}, **spread(nodeAffinityPolicy="Ignore")), ""),
    ],
)
def test_spread(probe, taken):
    assert fits(probe, node("a", SMALL, [pod()]), node("b", OTHER_ZONE)) == taken


@pytest.mark.parametrize(("policy", "taken"), [("Ignore", ""), ("Honor", "a")])
def test_a_spread_counts_tainted_nodes_unless_told_not_to(policy, taken):
    nodes = node("a", SMALL, [pod()]), node("b", OTHER_ZONE, taints=[{"key": "team", "effect": "NoSchedule"}])
    assert fits(pod(**spread(nodeTaintsPolicy=policy)), *nodes) == taken


def test_a_spread_does_not_count_a_terminating_pod():
    leaving = with_metadata(pod(), deletionTimestamp="2026-03-02T00:00:00Z")
    assert fits(pod(**spread()), node("a", SMALL, [leaving]), node("b", OTHER_ZONE)) == "ab"


def test_a_spread_counts_zones_that_the_pods_volume_rules_out():
    probe = pod(volumes=mounting("data"), **spread())
    assert fits(probe, node("a", SMALL, [pod()]), node("b", OTHER_ZONE), objects=volume("data", ZONE)) == ""


@pytest.mark.parametrize(
    ("spec", "taken"),
    [
        ({"containers": listening()}, "a"),
        ({"containers": listening(hostPort=80)}, ""),
        ({"containers": listening(hostPort=80, protocol="UDP")}, "a"),
        ({"containers": listening(hostPort=80, hostIP="127.0.0.2")}, "a"),
        ({"containers": listening(), "hostNetwork": True}, ""),
        ({"initContainers": listening(hostPort=80)}, "a"),
        ({"initContainers": [{**listening(hostPort=80)[0], "restartPolicy": "Always"}]}, ""),
    ],
)
def test_host_ports(spec, taken):
    assert fits(pod(**spec), node("a", SMALL, [pod(containers=listening(hostPort=80, hostIP="127.0.0.1"))])) == taken


@pytest.mark.parametrize(
    "where", [{"zone": "us-east-1b"}, {"labels": {"failure-domain.beta.kubernetes.io/zone": "us-east-1b__us-east-1c"}}]
)
def test_a_replacement_lands_in_its_volumes_zone(where):
    dear = group("dear", "7910m", 0.5, zone="us-east-1b")
    held = [pod("db", owner="StatefulSet", volumes=mounting(name)) for name in "xy"]
    objects = [*volume("x", **where), *volume("y", **where)]
    assert launched(node("a", dear, held), groups=[SMALL, OTHER_ZONE], objects=objects) == ["other-zone"]


def test_an_in_tree_volume_needs_the_ebs_drivers_zone_label():
    nodes = node("a", SMALL), node("b", SMALL, labels={"topology.ebs.csi.aws.com/zone": ZONE})
    assert fits(pod(volumes=mounting("x")), *nodes, objects=volume("x", ZONE, awsElasticBlockStore={})) == "b"


def test_volumes_in_use_and_those_yet_to_detach_count_towards_the_limit():
    spec = {"attacher": EBS, "nodeName": "b", "source": {"persistentVolumeName": "old"}}
    lingering = {"kind": "VolumeAttachment", "metadata": {"name": "old"}, "spec": spec}
    objects = [*volume("x"), *volume("y"), lingering, *(attach_limit(name, 1) for name in "abc")]
    nodes = node("a", SMALL, [pod(volumes=mounting("y"))]), node("b", SMALL), node("c", SMALL)
    assert fits(pod(volumes=mounting("x")), *nodes, objects=objects) == "c"


@pytest.mark.parametrize(("count", "nodes"), [(12, 1), (13, 2)])
def test_a_new_node_of_an_empty_group_is_given_few_volumes(count, nodes):
    names = [f"data-{number}" for number in range(count)]
    held = [pod("db", "10m", owner="StatefulSet", volumes=mounting(name)) for name in names]
    objects = [attach_limit("a", 25), *(item for name in names for item in volume(name))]
    assert launched(node("a", BIG, held), groups=[SMALL], objects=objects) == ["small"] * nodes


def test_a_new_node_has_the_extended_resources_of_its_groups_tags():
    old, new = (offering(each, **{DEVICE: "2"}) for each in (BIG, MEDIUM))
    assert launched(node("a", old, [asking({DEVICE: 1})] * 2), groups=[SMALL, new]) == ["medium"]


def test_a_daemon_sets_host_port_is_taken_on_a_new_node():
    small = group("small", "1930m", 0.04, labels={"edge": "yes"})
    proxy = daemon_set("proxy", {}, containers=listening(hostPort=80), nodeSelector={"edge": "yes"})
    nodes = [node(name, BIG, [pod(containers=listening(hostPort=80))]) for name in "ab"]
    assert launched(*nodes, groups=[small, MEDIUM]) == ["small", "small"]
    assert launched(*nodes, groups=[small, MEDIUM], objects=[proxy]) == ["medium", "medium"]


@pytest.mark.parametrize(
    ("taints", "spec", "awaited"),
    [
        ({}, {}, True),
        ({"team": "red:NoSchedule"}, {}, False),
        ({"node.kubernetes.io/memory-pressure": ":NoSchedule"}, {}, True),
        ({}, {"nodeName": "elsewhere"}, False),
    ],
)
def test_which_daemon_sets_a_node_awaits(taints, spec, awaited):
    of = group("of", "2", 1, taints=taints)
    taken = snapshot(node("a", of), objects=[daemon_set("agent", {}, **spec)])
    layout = Layout(taken.cluster, taken.groups)
    assert bool(layout.launchable["of"].awaited) is bool(layout.hosts["a"].awaited) is awaited


def test_a_new_node_leaves_room_for_what_admission_gave_a_daemon_sets_pods():
    of = offering(SMALL, **{DEVICE: "2"})
    admitted = asking({"cpu": "150m", DEVICE: 1}, app="agent", owner="DaemonSet")
    taken = snapshot(node("a", of, [admitted]), objects=[daemon_set("agent", {})])
    new = Layout(taken.cluster, taken.groups).launchable["small"]
    assert (new.free.cpu, new.extras[DEVICE]) == (1780, 1)


def test_a_pod_shrunk_in_place_is_planned_at_its_templates_size():
    owner = controller("ReplicaSet", "web", replicas=2, template={"spec": pod(cpu="1500m")["spec"]})
    assert launched(node("a", BIG, pods(2, cpu="100m"))) == ["small"]
    assert launched(node("a", BIG, pods(2, cpu="100m")), objects=[owner]) == ["medium"]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, "resource claims"),
        ({"schedulerName": "volcano"}, "scheduler, volcano"),
        ({"affinity": near(namespaceSelector=NO_TEAM)}, "namespaceSelector only excludes"),
        ({"volumes": mounting("x")}, "shares the volume shop/x"),
    ],
)
def test_what_cannot_be_judged_keeps_the_node_and_is_named(spec, named):
    objects = [namespace("shop"), *volume("x", mode="ReadWriteOncePod")]
    (kept,) = plan(snapshot(node("a", BIG, pods(2, **spec)), objects=objects), EAGER).kept
    assert kept.reason is Reason.UNJUDGED_RULE
    assert named in kept.detail
