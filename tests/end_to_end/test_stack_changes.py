import json
from datetime import UTC, datetime

import pytest
from lightkube.utils.quantity import parse_quantity

from tests.builders import TEMPLATE
from tests.command import eks_spot
from tests.lab.workloads import PODS, Availability, workload

pytestmark = pytest.mark.lab

PRIORITIES = "cluster-autoscaler-priority-expander"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
PROGRAM = """
import pulumi
from pulumi_eks_spot import ScalerSettings, SpotCluster, SpotNodePool

config = pulumi.Config()
cluster = SpotCluster(
    "lab",
    kubernetes_version="1.35",
    ami_release=config.get("amiRelease") or None,
    zones=["us-east-1b", "us-east-1c"],
    nat_gateways=2,
    sizes=["2x8", "8x32"],
    general_pool_settings={"replace_outdated": False},
    priorities=config.get_object("priorities"),
    scaler=ScalerSettings(
        mode=config.require("scalerMode"), preset="eager", image="scaler:1", price_file=config.get("prices")
    ),
)
"""
BUILDS_POOL = """
SpotNodePool(
    "builds",
    cluster=cluster,
    like="c6g.xlarge",
    labels={"team": "ci"},
    taints={"ci": "true:NoSchedule"},
    priority=5,
    settings={"replace_outdated": False},
    opts=pulumi.ResourceOptions(depends_on=[cluster]),
)
"""
OLD_POOL = """
SpotNodePool("old", cluster=cluster, sizes=["2x8"], on_demand_fallback=False, taints={"old": ":NoSchedule"}, priority=9)
"""
# The lab's control plane cannot be upgraded, so this image has a version of its own.
LONE_IMAGE = """
from pulumi_eks_spot.node_images import NodeImages

holder = pulumi.ComponentResource("lab:index:Holder", "lone", None, pulumi.ResourceOptions(protect=True))
version = config.require("kubernetesVersion")
images = NodeImages("lone", kubernetes_version=version, region=cluster.region, release=None, after=[], parent=holder)
pulumi.export("loneImage", images.id_for("x86_64", nvidia=False))
"""


def test_mistakes_are_named_before_anything_is_created(lab):
    lab.stack.set_docker(running=False)
    assert "`docker info` fails" in lab.stack.pulumi("up", "--yes", "--skip-preview", succeeds=False)
    assert lab.cloud.leftovers() == []
    for arguments, message in [
        ('instance_types=["m5.2xlarge", "m5.xlarge"]', "differ in vCPUs"),
        ('like="m5.xlarg"', "did you mean m5.xlarge"),
    ]:
        lab.stack.write(f'{PROGRAM}SpotNodePool("p", cluster=cluster, {arguments})')
        assert message in lab.stack.pulumi("preview", succeeds=False)


def test_a_type_that_the_table_lacks_is_described_by_aws(lab):
    forgetting = "from eks_spot.catalog.instance_types import known_types\nknown = known_types().pop('g6.12xlarge')\n"
    checking = (
        "from pulumi_eks_spot.offerings import look_up_instance_type\n"
        "from msgspec.structs import replace\n"
        "assert replace(look_up_instance_type('g6.12xlarge', pulumi.InvokeOptions()), edition=1) == known\n"
        'SpotNodePool("p", cluster=cluster, instance_types=["g6.12xlarge"])'
    )
    lab.stack.write(forgetting + PROGRAM + checking)
    assert "p-spot-48x192-4gpu-us-east-1b" in lab.stack.pulumi("preview")


def test_a_pool_is_added_a_killed_scalers_move_is_resumed_and_the_scaler_is_turned_off(lab, monkeypatch):
    lab.stack.write(PROGRAM + LONE_IMAGE + OLD_POOL)
    lab.stack.configure(prices=on_demand_price_file(lab), kubernetesVersion="1.35")
    lab.cloud.market.spot_share = lambda instance_type, zone: 0.3 if instance_type.endswith(".2xlarge") else 0.4
    lab.stack.up()
    lab.deploy(workload("web", "700m", "1Gi", replicas=10, start_time="10s"))
    availability = Availability(lab.plane)
    lab.scale("web", 2)
    lab.wait_for("an eviction", lambda: "Evicting" in lab.processes.logs("scaler-*"))
    for name, container in list(lab.containers.items()):
        if name.startswith("scaler-"):
            container.kill()
    lab.wait_for("the move to end", lambda: "Removed i-" in lab.processes.logs("scaler-*"))
    assert availability.finish() == ({"web": 1}, 2)
    assert [name.split("-")[3] for name in lab.launched_groups()] == ["8x32", "2x8"]

    lab.deploy(workload("cart", "1500m", "1Gi", replicas=2, tolerations=[{"key": "old", "operator": "Exists"}]))
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "cart"}}}
    lab.plane.create(BUDGETS, {"metadata": {"name": "cart"}, "spec": budget})
    old_instances = [key for name, key in lab.cloud.auto_scaling.launches if name.startswith("old-")]
    availability, endings = Availability(lab.plane), record_endings(lab)

    ranking = lab.config_map(PRIORITIES)["metadata"]
    monkeypatch.setenv("KUBECONFIG", str(lab.plane.kubeconfig))
    eks_spot("pause", "--reason", "an update")
    lab.cloud.images.publish("v20260202")
    lab.stack.write(PROGRAM + LONE_IMAGE + BUILDS_POOL)
    lab.stack.configure(priorities='{"1": ["-8x32-"]}', kubernetesVersion="1.36")
    lab.stack.pulumi("up", "--refresh", "--yes", "--skip-preview")
    # R35: the same update has dropped a pool.
    assert endings == dict.fromkeys(old_instances, ([], True)) and len(old_instances) == 2
    assert availability.finish() == ({"web": 2, "cart": 1}, 2)
    assert lab.cloud.auto_scaling.hooks_timed_out == []
    assert {name.partition("-spot")[0] for name in lab.launched_groups()[4:]} == {"lab-general"}
    assert not [each for each in lab.cloud.leftovers() if "old-" in each]
    # R32 and R33: only a new pool and a new version take the new release.
    assert lab.cloud.images.in_templates() == {"x86_64-standard-1.35-v20260101", "arm64-standard-1.35-v20260202"}
    lone_image = lab.stack.pulumi("stack", "output", "loneImage").split()[-1]
    assert lab.cloud.images.name_of(lone_image) == "x86_64-standard-1.36-v20260202"
    lab.wait_for("the new pool to be ranked", lambda: sum(map(len, lab.priorities())) == 13)
    order = [name for tier in lab.priorities() for name in tier]
    # R39: the ranking gains the pool, and has been the scaler's throughout.
    assert order[0].startswith("builds-spot")
    assert writers_of_priorities(lab, since=ranking["resourceVersion"]) == {"eks-spot"}
    assert ["-8x32-" in name for name in order if name != "eks-lab"] == [False] * 4 + [True] * 4 + [False] * 4
    lab.wait_for("the autoscaler's rollout", lambda: len(lab.containers) == 3)
    lab.deploy(
        workload(
            "ci", "3", "1Gi", replicas=1, nodeSelector={"team": "ci"}, tolerations=[{"key": "ci", "value": "true"}]
        )
    )
    assert lab.launched_groups()[-1].startswith("builds-spot-4x8-arm64")
    assert_nodes_match_their_groups_tags(lab)
    assert "paused (an update)" in lab.processes.logs("scaler-*")

    assert lab.complaints() == []
    nodes = len(lab.group_nodes())
    lab.cloud.images.publish("v20260303")
    lab.stack.configure(scalerMode="off", amiRelease="v20260202")
    lab.stack.up()
    assert lab.cloud.images.in_templates() == {"x86_64-standard-1.35-v20260202", "arm64-standard-1.35-v20260202"}
    lab.wait_for("the scalers to stop", lambda: len(lab.containers) == 1)
    assert [len(tier) for tier in lab.priorities()] == [2, 2, 2, 2, 1, 2, 2]
    assert lab.config_map(PRIORITIES)["metadata"]["uid"] == ranking["uid"]
    assert len(lab.group_nodes()) == nodes
    assert eks_spot("resume").startswith("Resumed")
    assert not [each for each in lab.cloud.leftovers() if each.startswith(("queue", "rule"))]
    # moto keeps a deleted group's hooks.
    staying = [name for name, _ in lab.cloud.auto_scaling.launches if not name.startswith("old-")]
    assert not any(map(lab.cloud.auto_scaling.termination_hooks, staying))
    # Without the argument, the pools neither go back to their first image nor on to the recommended one.
    lab.stack.configure(amiRelease="")
    lab.stack.pulumi("preview", "--refresh", "--expect-no-changes")

    # The new zone sorts first, which is the hard case.
    grown = PROGRAM.replace('"us-east-1b", "us-east-1c"', '"us-east-1c", "us-east-1a", "us-east-1b"')
    grown = grown.replace('"2x8", "8x32"', '"8x32", "4x16", "2x8"').replace("nat_gateways=2", "nat_gateways=3")
    lab.stack.write(grown + LONE_IMAGE + BUILDS_POOL)
    printed = lab.stack.pulumi("preview", "--json")
    steps = json.loads(printed[printed.index("{") :])["steps"]
    changed = {
        (step["op"], step["urn"].split("::")[2].rpartition(":")[2])
        for step in steps
        if step["op"] not in ("same", "create")
    }
    assert changed == {("update", "ConfigMap"), ("update", "VpcEndpoint")}


def record_endings(lab):
    """For each instance as it begins to shut down: the pods on its node, and whether `old` still has its access."""
    fleet, endings, publish = lab.cloud.auto_scaling, {}, lab.cloud.auto_scaling.publish
    nodes = {node["spec"]["providerID"].rpartition("/")[2]: node["metadata"]["name"] for node in lab.group_nodes()}

    def noting(event):
        if event["detail"].get("state") == "shutting-down":
            instance_id = event["detail"]["instance-id"]
            held = lab.plane.items(PODS, fieldSelector=f"spec.nodeName={nodes.get(instance_id)}")
            kinds = {each.split()[0] for each in lab.cloud.leftovers() if "old-node" in each}
            endings[instance_id] = ([pod["metadata"]["name"] for pod in held], kinds >= {"role", "access-entries"})
        publish(event)

    fleet.publish = noting
    return endings


def writers_of_priorities(lab, since):
    """Of each version, the manager that owns the text. Pulumi counts only where it has it alone."""
    asked = {"watch": "true", "resourceVersion": since, "timeoutSeconds": "1"}
    asked["fieldSelector"] = f"metadata.name={PRIORITIES}"
    reply = lab.plane.api.get("/api/v1/namespaces/kube-system/configmaps", params=asked)
    writers = set()
    for change in map(json.loads, reply.text.splitlines()):
        assert change["type"] == "MODIFIED"
        entries = change["object"]["metadata"]["managedFields"]
        owners = {each["manager"] for each in entries if "f:priorities" in each["fieldsV1"].get("f:data", {})}
        writers |= {each for each in owners if not each.startswith("pulumi")} or owners
    return writers


def on_demand_price_file(lab):
    from moto.ec2.models.instance_types import INSTANCE_TYPES

    now, price = datetime.now(UTC).isoformat(), lab.cloud.market.on_demand
    rows = "".join(f"{now},,{name},on-demand,{price(name)}\n" for name in INSTANCE_TYPES)
    (path := lab.stack.project / "prices.csv").write_text(f"time,zone,instance_type,market,usd_per_hour\n{rows}")
    return path


def assert_nodes_match_their_groups_tags(lab):
    from tests.lab.cloud.auto_scaling import groups

    tags_by_instance = {state.instance_id: group.tags for group in groups() for state in group.instance_states}
    for node in lab.group_nodes():
        tags = {tag["Key"]: tag["Value"] for tag in tags_by_instance[node["spec"]["providerID"].rpartition("/")[2]]}
        for taint in node["spec"].get("taints", []):
            assert tags[f"{TEMPLATE}/taint/{taint['key']}"] == f"{taint['value']}:{taint['effect']}"
        for resource, amount in node["status"]["allocatable"].items():
            assert 0.97 < parse_quantity(tags[f"{TEMPLATE}/resources/{resource}"]) / parse_quantity(amount) <= 1
        for key, value in tags.items():
            if key.startswith(f"{TEMPLATE}/label/"):
                assert node["metadata"]["labels"][key.removeprefix(f"{TEMPLATE}/label/")] == value
