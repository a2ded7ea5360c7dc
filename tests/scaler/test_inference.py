"""Groups with no template tags or no mixed instances policy, in a snapshot that was made by hand."""

import pytest

from eks_spot.catalog.instance_types import known_types
from eks_spot.catalog.shape import Shape
from eks_spot.model.groups import Market
from eks_spot.model.resources import GIB, MIB
from eks_spot.model.selectors import Taint
from eks_spot.snapshot import read_snapshot
from tests.builders import TEMPLATE, files, group, node, pods
from tests.command import eks_spot, eks_spot_json

MARKET = "eks.amazonaws.com/capacityType"
LARGE = group("large", "7910m", {"m5.2xlarge": 0.16}, memory="30Gi")
SMALL = group("small", "1930m", {"m5.large": 0.04})


@pytest.fixture
def untagged(tmp_path):
    """Writes the cluster with no resource tags, and with these fields in each group. None takes a field out."""

    def write(*nodes, groups=(), **fields):
        cluster = files(*nodes, groups=groups)
        for each in cluster.groups["AutoScalingGroups"]:
            each.update(Tags=[tag for tag in each["Tags"] if "/resources/" not in tag["Key"]], **fields)
        return cluster.write(tmp_path)

    return write


def only_group(folder):
    (found,) = read_snapshot(folder).groups
    return found


def test_a_new_node_is_like_those_there_are_but_for_what_only_some_have_or_will_pass(untagged):
    passing = ["node.kubernetes.io/disk-pressure", "DeletionCandidateOfClusterAutoscaler"]
    taints = [{"key": key, "effect": "NoSchedule"} for key in ["db", *passing]]
    first = node("a", LARGE, labels={"team": "x", "debug": "yes"}, taints=taints)
    template = only_group(untagged(first, node("b", LARGE, labels={"team": "x"}))).template
    assert template.labels.keys() == {"team", "kubernetes.io/arch", "topology.kubernetes.io/region"}
    assert template.taints == (Taint("db"),)
    assert (template.allocatable.cpu, template.allocatable.memory) == (7910, 30 * GIB)


def test_it_offers_no_more_than_the_least_type_even_if_none_of_that_is_running(untagged):
    unequal = group("unequal", "7910m", {"m5.2xlarge": 0.16, "c5.xlarge": 0.06}, memory="30Gi")
    least = Shape.of([known_types()["c5.xlarge"]]).allocatable()
    assert only_group(untagged(node("a", unequal))).template.allocatable[:2] == least[:2]


def test_nothing_is_inferred_of_a_type_that_is_neither_running_nor_known(untagged):
    unknown = group("unknown", "7910m", {"m5.2xlarge": 0.16, "z99.large": 0.06})
    assert only_group(untagged(node("a", unknown))).template is None


def test_an_empty_group_keeps_what_its_tags_do_say(untagged):
    tagged = group("ml", "1", {"m5.large": 0.04}, labels={"team": "ml"}, taints={"ml": "yes:NoSchedule"})
    template = only_group(untagged(groups=[tagged])).template
    assert (template.labels["team"], template.taints) == ("ml", (Taint("ml", "yes"),))
    assert template.allocatable.cpu == 1930


@pytest.mark.parametrize(
    ("labels", "fields", "market"),
    [
        (["SPOT", "SPOT"], {}, Market.SPOT),
        (["ON_DEMAND", "ON_DEMAND"], {}, Market.ON_DEMAND),
        (["SPOT", "ON_DEMAND"], {}, None),
        (["", ""], {}, None),
        (["", ""], {"Launch": {"MarketType": "spot"}}, Market.SPOT),
        (["ON_DEMAND", "ON_DEMAND"], {"Launch": {"MarketType": "capacity-block"}}, None),
        (
            ["SPOT", "SPOT"],
            {
                "MixedInstancesPolicy": {
                    "InstancesDistribution": {"OnDemandBaseCapacity": 1, "OnDemandPercentageAboveBaseCapacity": 0}
                }
            },
            None,
        ),
    ],
)
def test_the_market_of_a_single_type_group_is_only_told_where_nothing_contradicts_it(untagged, labels, fields, market):
    nodes = [node(f"n{number}", LARGE, labels={MARKET: label}) for number, label in enumerate(labels)]
    found = only_group(untagged(*nodes, **{"MixedInstancesPolicy": None, **fields}))
    assert (found.types, found.market) == (("m5.2xlarge",), market)


def test_a_plan_launches_from_such_a_group_and_says_what_a_running_scaler_would_need(untagged):
    folder = untagged(node("a", LARGE, pods(2)), groups=[SMALL], NewInstancesProtectedFromScaleIn=False)
    plan = eks_spot_json("plan", folder, "--preset", "eager")
    assert [new["group"] for move in plan["moves"] for new in move["launch"]] == ["small"]
    assert "template tags" in plan["notes"][0]
    assert "No node of 1 group (small) is running" in plan["notes"][1]
    assert "(small) only with protection from scale-in" in plan["notes"][2]
    assert {each["reason"] for each in eks_spot_json("rank", folder)["groups"]} == {"spot, no template"}


def test_a_group_of_no_known_market_is_sent_to_the_snapshot_command(untagged):
    folder = untagged(node("a", LARGE, pods(2)), MixedInstancesPolicy=None)
    assert "`eks-spot snapshot`" in eks_spot_json("plan", folder)["blockers"][0]["fix"]


def test_fully_tagged_groups_get_no_note(tmp_path):
    folder = files(node("a", LARGE, pods(2)), groups=[SMALL]).write(tmp_path)
    assert f"{TEMPLATE}/resources/cpu" in (folder / "groups.json").read_text()
    assert eks_spot_json("plan", folder)["notes"] == []


def test_the_system_nodes_group_gets_no_note(untagged):
    folder = untagged(node("a", LARGE, labels={"eks-spot/system": "true"}))
    assert only_group(folder).inferred
    assert eks_spot_json("plan", folder)["notes"] == []


def test_as_installed_says_when_it_has_no_prices_or_is_needless(untagged, tmp_path):
    unusual = group("unusual", "1930m", {"t3.large": 0.04})
    assert "give --prices" in eks_spot("plan", untagged(node("a", unusual)), "--as-installed", status=2)
    ours = group("ours", "1930m", 0.04, tags={"eks-spot/pool": "general"})
    assert "has 'general'" in eks_spot("plan", untagged(node("a", ours)), "--as-installed", status=2)


def test_prices_that_are_given_take_the_place_of_a_snapshots_own(untagged, tmp_path):
    folder, file = untagged(node("a", LARGE, pods(2))), tmp_path / "mine.csv"
    file.write_text("time,zone,instance_type,market,usd_per_hour\n2026-01-01,us-east-1a,m5.2xlarge,spot,0.5\n")
    assert eks_spot_json("plan", folder, "--prices", file)["cost"] == 0.5


def test_a_type_that_is_not_running_reserves_memory_for_every_address_that_it_has(untagged):
    # Left to itself, a c5.4xlarge reserves for 234 pods, where ours are told 110.
    offered = only_group(untagged(groups=[group("empty", "1", {"c5.4xlarge": 0.3})])).template.allocatable
    ours = Shape.of([known_types()["c5.4xlarge"]]).allocatable()
    assert (offered.pods, ours.memory - offered.memory) == (110, 11 * (234 - 110) * MIB)


def test_tags_that_give_a_types_nominal_size_do_not_make_it_larger(tmp_path):
    cluster = files(groups=[group("empty", "2", {"m5.large": 0.04}, memory="8Gi")])
    (described,) = cluster.groups["AutoScalingGroups"]
    described["Tags"] = [tag for tag in described["Tags"] if not tag["Key"].endswith("/resources/pods")]
    offered = only_group(cluster.write(tmp_path)).template.allocatable
    assert offered[:2] == Shape.of([known_types()["m5.large"]]).allocatable()[:2]


def test_a_node_that_is_not_ready_still_shows_its_groups_labels_and_taints(untagged):
    taints = [{"key": key, "effect": "NoSchedule"} for key in ("db", "node.kubernetes.io/not-ready")]
    ailing = node("a", LARGE, labels={"kubernetes.io/os": "windows"}, taints=taints, ready=False)
    template = only_group(untagged(ailing)).template
    assert (template.taints, template.labels["kubernetes.io/os"]) == ((Taint("db"),), "windows")


def test_an_empty_managed_group_of_windows_is_not_taken_for_linux(untagged):
    folder = untagged(groups=[SMALL], Nodegroup={"amiType": "WINDOWS_CORE_2022_x86_64"})
    assert only_group(folder).template.labels["kubernetes.io/os"] == "windows"


@pytest.mark.parametrize(("others", "devices"), [({}, (("vpc.amazonaws.com/efa", 1),)), ({"m5a.2xlarge": 0.1}, ())])
def test_a_device_is_counted_on_only_if_every_type_has_shown_it(untagged, others, devices):
    running = node("a", group("mixed", "7910m", {"m5.2xlarge": 0.16, **others}, memory="30Gi"))
    status = running["item"]["status"]
    status["allocatable"] = {**status["allocatable"], "vpc.amazonaws.com/efa": "1"}
    assert only_group(untagged(running)).template.extras == devices


def test_nothing_is_inferred_of_a_group_that_may_launch_either_architecture(untagged):
    either = group("either", "7910m", {"m5.2xlarge": 0.16, "m6g.2xlarge": 0.1})
    assert only_group(untagged(node("a", either, labels={"kubernetes.io/arch": "amd64"}))).template is None
