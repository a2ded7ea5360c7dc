import json

import pulumi
import pulumi_aws as aws
import pytest
import re2

from eks_spot.model.errors import BadInput
from eks_spot.model.tiers import Tiers
from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, ScalerSettings, SpotNodePool
from pulumi_eks_spot.offline import SampleAccount, evaluate
from tests.components.accounts import EXISTING, WithClusters
from tests.components.declared import (
    PREBUILT,
    bare_cluster,
    containers_of,
    of_kind,
    only,
    priorities_of,
    priority_map,
    rights,
    with_cluster,
)


def priority_by_group(declared):
    priorities = priorities_of(declared)
    found = {
        name: [
            level
            for level, patterns in priorities.items()
            for each in patterns
            if re2.search(each, group.inputs["name"])
        ]
        for name, group in of_kind(declared, "Group").items()
    }
    assert all(len(levels) == 1 for levels in found.values())
    return {name: levels[0] for name, levels in found.items()}


def test_r21_each_group_has_one_priority_and_spot_comes_first(ready_stack):
    levels = priority_by_group(ready_stack)
    assert min(level for name, level in levels.items() if "-spot-" in name) > max(
        level for name, level in levels.items() if "-on-demand-" in name
    )
    metadata = priority_map(ready_stack).inputs["metadata"]
    assert metadata["name"] == "cluster-autoscaler-priority-expander"
    assert metadata["namespace"] == only(ready_stack, "Deployment").inputs["metadata"]["namespace"]
    assert f"--namespace={metadata['namespace']}" in containers_of(ready_stack)["cluster-autoscaler"]["args"]


def test_r21_pools_with_like_names_keep_one_priority_each_when_their_groups_are_replaced():
    def declared(cluster_name):
        def program():
            cluster = ExistingCluster("c", **{**EXISTING, "cluster": cluster_name})
            for priority, name in enumerate(["spot", "spot-large", "no-spot"]):
                SpotNodePool(name, cluster=cluster, like="m5.large", priority=priority)
            ClusterAutoscaler("a", cluster=cluster, scaler=PREBUILT)

        return evaluate(program, account=WithClusters())

    # The suffix comes from the cluster's name, so only a new cluster changes it.
    before, after = declared("one"), declared("two")
    assert priorities_of(before) != priorities_of(after)
    assert priority_by_group(before) == priority_by_group(after)
    assert len(set(priority_by_group(after).values())) == 6
    with pytest.raises(BadInput, match=r"name is 'no\.spot'"):
        evaluate(lambda: SpotNodePool("no.spot", cluster=bare_cluster(autoscaler=False)))


def test_pools_declared_later_are_ranked_and_counted_even_after_a_blocking_invoke():
    def program():
        cluster = bare_cluster()
        SpotNodePool("low", cluster=cluster, like="m5.large", max_nodes=5)
        aws.get_region()
        SpotNodePool(
            "high",
            cluster=cluster,
            like="m5.large",
            max_nodes=7,
            priority=1,
            opts=pulumi.ResourceOptions(depends_on=[cluster]),
        )

    levels = priority_by_group(declared := evaluate(program))
    order = [levels[f"{pool}-{market}-2x8-us-east-1a"] for pool in ("high", "low") for market in ("spot", "on-demand")]
    assert order == sorted(set(order), reverse=True)
    assert "--max-nodes-total=14" in containers_of(declared)["cluster-autoscaler"]["args"]


def test_it_can_be_declared_apart_from_the_cluster():
    def program():
        ClusterAutoscaler("own", cluster=bare_cluster(autoscaler=False), scaler=PREBUILT, max_nodes_total=0)

    assert "--max-nodes-total=0" in containers_of(evaluate(program))["cluster-autoscaler"]["args"]


@pytest.mark.parametrize(
    ("version", "tag", "watches_claims"),
    [("1.33", "v1.33.6", False), ("1.34", "v1.34.5", True), ("1.35", "v1.35.2", True)],
)
def test_r24_the_image_and_the_rights_follow_the_clusters_version(version, tag, watches_claims):
    declared = with_cluster(kubernetes_version=version)
    assert containers_of(declared)["cluster-autoscaler"]["image"].endswith(f":{tag}")
    assert ("volumeattachments", "list") in rights(declared)
    for resource in ("resourceclaims", "resourceslices", "deviceclasses"):
        assert ({(resource, "list"), (resource, "watch")} <= rights(declared)) is watches_claims
    assert {"name": "AWS_REGION", "value": "us-east-1"} in containers_of(declared)["cluster-autoscaler"]["env"]


def test_r24_a_version_of_the_future_is_refused_with_the_remedy_and_works_with_an_image():
    with pytest.raises(BadInput, match=r"give autoscaler_image with a v1\.99 tag"):
        with_cluster(kubernetes_version="1.99")
    declared = with_cluster(kubernetes_version="1.99", autoscaler_image="own:1.99")
    assert containers_of(declared)["cluster-autoscaler"]["image"] == "own:1.99"


@pytest.mark.parametrize(
    ("mode", "has_scaler", "acts"), [("on", True, True), ("observe", True, False), ("off", False, False)]
)
def test_who_owns_what_follows_the_mode(mode, has_scaler, acts):
    declared = with_cluster(scaler=ScalerSettings(mode=mode, preset="calm", image="scaler:1"))
    containers = containers_of(declared)
    assert ("--max-drain-parallelism=0" in containers["cluster-autoscaler"]["args"]) is acts
    assert (priority_map(declared).ignore_changes == ["data"]) is acts
    assert (("nodes", "patch") in rights(declared)) is (("configmaps", "patch") in rights(declared)) is acts
    assert ("scaler" in containers) is has_scaler
    if has_scaler:
        assert containers["scaler"]["args"][:4] == [
            "run",
            "--cluster=c-eksCluster-0000000",
            f"--mode={mode}",
            "--preset=calm",
        ]


def test_the_scaler_is_confined_and_cannot_hold_the_autoscaler_back(ready_stack):
    spec, scaler = only(ready_stack, "Deployment").inputs["spec"], containers_of(ready_stack)["scaler"]
    assert spec["template"]["spec"]["securityContext"]["runAsNonRoot"]
    assert scaler["securityContext"]["readOnlyRootFilesystem"]
    assert "readinessProbe" not in scaler
    assert "cpu" not in scaler["resources"]["limits"]
    assert (spec["replicas"], spec["strategy"]["rollingUpdate"]["maxUnavailable"]) == (2, 0)


def test_only_this_clusters_groups_may_be_changed(ready_stack):
    for statement in json.loads(only(ready_stack, "RolePolicy").inputs["policy"])["Statement"]:
        if not all(
            action.split(":")[1].startswith(("Describe", "Get")) or action.startswith("sqs:")
            for action in statement["Action"]
        ):
            ours = {"aws:ResourceTag/k8s.io/cluster-autoscaler/demo-eksCluster-0000000": "*"}
            assert statement["Condition"] == {"StringLike": ours}


@pytest.mark.parametrize(("system_type", "platform"), [("t3.medium", "linux/amd64"), ("t4g.medium", "linux/arm64")])
def test_the_image_is_built_for_the_system_nodes_and_deployed_by_digest(docker, system_type, platform):
    docker(0)
    declared = with_cluster(scaler=ScalerSettings(), system_instance_type=system_type)
    image = only(declared, "Image")
    assert (image.inputs["platforms"], image.inputs["buildOnPreview"], image.retain_on_delete) == (
        [platform],
        False,
        True,
    )
    assert only(declared, "Repository").inputs["forceDelete"]
    assert "@sha256:" in containers_of(declared)["scaler"]["image"]


@pytest.mark.parametrize(("status", "cause"), [(None, "Docker is not installed"), (1, "`docker info` fails")])
def test_a_missing_docker_stops_an_update_before_anything_is_registered_but_not_a_preview(docker, status, cause):
    docker(status)

    class Untouched(SampleAccount):
        def new_resource(self, args):
            pytest.fail(f"{args.name} was registered")

    with pytest.raises(BadInput, match=f"{cause}.*image=.*mode=.off."):
        evaluate(lambda: bare_cluster(scaler=None), account=Untouched())
    assert of_kind(evaluate(lambda: bare_cluster(scaler=None), preview=True), "Image")
    assert not of_kind(with_cluster(scaler=ScalerSettings(mode="off")), "Repository")


def test_raw_priorities_and_pools_share_one_scale_and_a_wide_pattern_leaves_spot_first():
    def program():
        cluster = bare_cluster(priorities={50: ["^reserved-"], 0: [".*"], -1: ["it's"]})
        SpotNodePool("low", cluster=cluster, like="m5.large")
        SpotNodePool("high", cluster=cluster, like="m5.large", priority=60)

    declared = evaluate(program)
    tiers, groups = Tiers.of(priorities_of(declared)), of_kind(declared, "Group")
    low, high = (
        [groups[f"{pool}-{market}-2x8-us-east-1a"].inputs["name"] for market in ("spot", "on-demand")]
        for pool in ("low", "high")
    )
    order = [tiers.priority_of(name) for name in (*high, "reserved-1", *low, "another")]
    assert order == sorted(set(order), reverse=True)
    told_to_the_scaler = priority_map(declared).inputs["metadata"]["annotations"]["eks-spot/tiers"]
    assert Tiers.parse(told_to_the_scaler).patterns == {50: ["^reserved-"], 0: [".*"], -1: ["it's"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"priorities": {10: ["^((?!spot).)*$"]}}, "RE2 cannot compile"),
        ({"priorities": {10: "spot"}}, "give a list of patterns"),
        ({"priorities": ["spot"]}, "write whole numbers"),
        ({"flags": {"--expander": "price"}}, "sets itself"),
        ({"flags": {"scan-interval": 5}}, "as a string"),
    ],
)
def test_a_bad_argument_fails_in_preview(arguments, message):
    with pytest.raises(BadInput, match=message):
        evaluate(lambda: ClusterAutoscaler("a", cluster=bare_cluster(autoscaler=False), scaler=PREBUILT, **arguments))


def test_a_flags_value_stays_text():
    def program():
        ClusterAutoscaler("a", cluster=bare_cluster(autoscaler=False), scaler=PREBUILT, flags={"--user-agent": "$(A)"})

    assert containers_of(evaluate(program))["cluster-autoscaler"]["args"][-1] == "--user-agent=$$(A)"
