"""What holds the autoscaler to the pools' limits."""

import re

import pulumi
import pytest

from eks_spot import manifests
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import EXISTING, WithClusters
from tests.components.declared import PREBUILT, bare_cluster, containers_of, of_kind, only, rights, tags_of, waits_for

FLAG = "--capacity-quotas-enabled=true"


def two_pools(version="1.36", **arguments):
    def program():
        cluster = bare_cluster(autoscaler=False, kubernetes_version=version() if callable(version) else version)
        SpotNodePool("before", cluster=cluster, sizes=["4x16", "8x32"], max_nodes=5, max_vcpus=24)
        ClusterAutoscaler("a", cluster=cluster, scaler=PREBUILT, **arguments)
        SpotNodePool("after", cluster=cluster, instance_types=["g5.xlarge"], max_nodes=10, max_gpus=3)

    return evaluate(program)


def quotas(declared):
    specs = (each.inputs["spec"] for each in of_kind(declared, "CapacityQuota").values())
    return {spec["selector"]["matchLabels"][keys.POOL_LABEL]: spec["limits"]["resources"] for spec in specs}


def flags(declared):
    return containers_of(declared)["cluster-autoscaler"]["args"]


def totals(declared):
    return [each for each in flags(declared) if each.startswith(("--cores-total", "--gpu-total"))]


def test_each_pool_has_a_quota_whether_it_comes_before_the_autoscaler_or_after():
    declared = two_pools()
    assert quotas(declared) == {
        "before": {"nodes": 5, "cpu": 24},
        "after": {"nodes": 10, "nvidia": 3, "nvidia.com/gpu": 3},
    }
    assert FLAG in flags(declared)
    assert not totals(declared)
    assert {("capacityquotas", "watch"), ("capacityquotas/status", "patch")} <= rights(declared)
    assert ("capacityquotas", "patch") not in rights(declared)
    for each in (only(declared, "Deployment"), *of_kind(declared, "CapacityQuota").values()):
        assert "CustomResourceDefinition a-quotas" in waits_for(declared, each)


def test_a_quota_selects_its_pools_nodes_and_counts_gpus_under_their_accelerator_label():
    declared = two_pools()
    for name, group in of_kind(declared, "Group").items():
        labels = {key.removeprefix(keys.LABEL_TAG_PREFIX): value for key, value in tags_of(group).items()}
        limits = quotas(declared)[labels[keys.POOL_LABEL]]
        assert limits.get(labels.get(keys.ACCELERATOR_LABEL)) == (3 if name.startswith("after") else None)


@pytest.mark.parametrize(
    "arguments", [{"version": "1.35"}, {"autoscaler_image": "own:v1.35.2"}, {"capacity_quotas": "off"}], ids=str
)
def test_without_quotas_the_cluster_is_held_to_the_sums_of_the_limits(arguments):
    declared = two_pools(**arguments)
    assert FLAG not in flags(declared)
    assert ("capacityquotas", "list") not in rights(declared)
    # Two system nodes of 2 vCPUs, one pool's 24, and ten nodes of 4 for the other.
    assert totals(declared) == ["--cores-total=0:68", "--gpu-total=nvidia:0:3"]
    assert "--max-nodes-total=17" in flags(declared)


def test_no_total_is_set_over_the_users_own_or_where_the_cluster_has_other_nodes():
    assert totals(two_pools("1.35", flags={"cores-total": "0:99"})) == ["--cores-total=0:99", "--gpu-total=nvidia:0:3"]
    assert not totals(two_pools("1.35", max_nodes_total=100))

    def program():
        cluster = ExistingCluster("c", **EXISTING)
        SpotNodePool("p", cluster=cluster, like="m5.large", max_vcpus=8)
        ClusterAutoscaler("a", cluster=cluster, scaler=PREBUILT, capacity_quotas="off")

    assert not totals(evaluate(program, account=WithClusters()))


@pytest.mark.parametrize(("version", "enforced"), [("1.35", False), ("1.36", True)])
def test_a_version_that_is_an_output_decides_the_flag_and_the_rights(version, enforced):
    declared = two_pools(lambda: pulumi.Output.from_input(version))
    assert quotas(declared).keys() == {"before", "after"}
    assert (FLAG in flags(declared)) is (("capacityquotas", "list") in rights(declared)) is enforced
    assert bool(totals(declared)) is not enforced


def test_an_upgrade_finds_the_quotas_there_and_off_makes_none():
    old, new = two_pools("1.35"), two_pools("1.36")
    assert quotas(old) == quotas(new)
    assert only(old, "CustomResourceDefinition").inputs == only(new, "CustomResourceDefinition").inputs
    off = two_pools(capacity_quotas="off")
    assert not (quotas(off) or of_kind(off, "CustomResourceDefinition"))


def test_a_cluster_that_has_the_definition_gets_only_the_quotas():
    declared = two_pools(capacity_quotas="present")
    assert (len(quotas(declared)), of_kind(declared, "CustomResourceDefinition")) == (2, {})
    assert FLAG in flags(declared)


def test_the_next_autoscaler_finds_its_version_served_and_no_quota_is_replaced():
    now, later = two_pools(), two_pools("1.37", autoscaler_image="own:v1.37.0")
    served = [each["name"] for each in only(later, "CustomResourceDefinition").inputs["spec"]["versions"]]
    assert served == ["v1alpha1", "v1beta1"]
    assert FLAG in flags(later)
    assert of_kind(now, "CapacityQuota")["a-after"].urn == of_kind(later, "CapacityQuota")["a-after"].urn


@pytest.mark.parametrize(
    ("version", "image", "expected"),
    [
        ("1.36", "mirror.example:5000/autoscaler:v1.35.2", False),
        ("1.35", "own:1.36.1-patched@sha256:0123", True),
        ("1.36", "own@sha256:0123", True),
        ("1.35", "own:latest", False),
        ("1.36", "own:v1.2.3", True),
    ],
)
def test_the_images_tag_decides_if_it_names_a_release(version, image, expected):
    assert manifests.has_quotas(version, image) is expected


def test_pools_and_the_autoscaler_may_wait_for_each_other():
    def program():
        cluster = bare_cluster(autoscaler=False)
        first = SpotNodePool("first", cluster=cluster, like="m5.large")
        after = pulumi.ResourceOptions(depends_on=[first])
        autoscaler = ClusterAutoscaler("a", cluster=cluster, scaler=PREBUILT, opts=after)
        after = pulumi.ResourceOptions(depends_on=[cluster, autoscaler])
        SpotNodePool("last", cluster=cluster, like="m5.large", max_vcpus=pulumi.Output.from_input(8), opts=after)

    assert quotas(evaluate(program)) == {"first": {"nodes": 50}, "last": {"nodes": 50, "cpu": 8}}


def test_every_pool_gets_a_name_of_its_own_that_kubernetes_takes():
    names = {manifests.quota(pool, {})["metadata"]["name"] for pool in ("a-b", "a_b", "A-b")}
    assert len(names) == 3
    assert all(re.fullmatch(r"[a-z0-9]+([-.][a-z0-9]+)*", name) for name in names)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"capacity_quotas": True}, "capacity_quotas is True; use install, present or off"),
        ({"flags": {"capacity-quotas-enabled": "false"}}, "sets itself"),
    ],
)
def test_a_bad_argument_fails_in_preview(arguments, message):
    with pytest.raises(BadInput, match=message):
        two_pools(**arguments)
