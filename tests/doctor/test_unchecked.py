"""What is out of sight is named with its reason, and never passes."""

import pytest

from tests.doctor.world import built_by_us, of_managed_groups


def reasons(diagnosis, rule):
    assert rule not in diagnosis.passed
    assert not diagnosis.is_healthy
    return " ".join(each.reason for each in diagnosis.unchecked if each.rule == rule)


@pytest.mark.parametrize(
    ("refused", "rules"),
    [
        ("subjectaccessreviews", "missing-kubernetes-rights"),
        ("deployments", "autoscaler-version second-autoscaler unread-queue missing-aws-rights no-requests"),
        ("configmaps", "autoscaler-stale priorities-missing priorities-malformed unmatched-group launch-failing"),
        ("leases", "scaler-dead"),
        ("nodes", "instance-not-joined template-tags-wrong"),
        ("poddisruptionbudgets", "budget-blocks-eviction"),
        ("autoscaling:DescribeAutoScalingGroups", "unequal-shapes autoscaler-missing missing-aws-rights"),
        ("autoscaling:DescribeLifecycleHooks", "slow-termination-hook"),
        ("iam:SimulatePrincipalPolicy", "missing-aws-rights unscoped-scaling-rights"),
        ("eks:ListPodIdentityAssociations", "missing-aws-rights"),
        ("sqs:GetQueueAttributes", "unread-queue"),
        ("events:ListRuleNamesByTarget", "unread-queue"),
    ],
)
def test_a_refusal_is_no_finding_and_no_pass(live, refused, rules):
    (world := built_by_us()).refused = {refused}
    assert (diagnosis := live(world)).findings == []
    for rule in rules.split():
        assert refused.rpartition(":")[2] in reasons(diagnosis, rule)


def test_a_role_that_cannot_be_found_or_judged_is_not_held_to_lack_a_right(live):
    world = of_managed_groups()
    world.policy["Statement"][0]["Condition"] = {"StringEquals": {"aws:SourceVpc": "vpc-1"}}
    assert (diagnosis := live(world)).findings == []
    assert "rests on the condition key aws:sourcevpc" in reasons(diagnosis, "missing-aws-rights")
    world.find("ServiceAccount", "autoscaler")["metadata"].pop("annotations")
    assert "may use its node's role" in reasons(live(world), "missing-aws-rights")


def test_a_snapshot_made_by_hand_leaves_unchecked_what_only_a_call_can_tell(by_hand):
    diagnosis = by_hand(built_by_us())
    assert {each.rule for each in diagnosis.unchecked} == {
        *("missing-kubernetes-rights", "missing-aws-rights", "unscoped-scaling-rights"),
        *("unread-queue", "slow-termination-hook", "missing-discovery-tags"),
    }
    assert all("examination.json" in each.reason for each in diagnosis.unchecked)


def test_a_listing_of_nodes_and_pods_alone_is_not_taken_for_a_cluster_without_an_autoscaler(by_hand):
    world = built_by_us()
    world.objects = [each for each in world.objects if each["kind"] in ("Node", "Pod", "ReplicaSet")]
    assert (diagnosis := by_hand(world)).findings == []
    for rule in ("autoscaler-missing", "autoscaler-stale", "scaler-dead", "priorities-malformed"):
        assert "the snapshot has no " in reasons(diagnosis, rule)


def test_a_group_that_the_status_names_needs_no_tags_to_count_as_the_autoscalers(by_hand):
    world = of_managed_groups()
    world.objects = [each for each in world.objects if each["kind"] != "Deployment"]
    world.add_group("listed", ["m5.large"], {})
    world.set_status(groups=[{"name": "listed"}])
    assert [each.mistake.id for each in by_hand(world).findings] == ["zone-rebalancing"]


def test_a_flag_is_read_through_a_shell_and_a_variable_or_else_not_judged(by_hand):
    container = (world := of_managed_groups()).container()
    world.set_flag("namespace", "${HOME_OF_IT}")
    container["command"] = ["sh", "-c", " ".join(container["command"])]
    assert "--namespace holds a variable" in reasons(by_hand(world), "priorities-misplaced")
    container["env"] = [{"name": "HOME_OF_IT", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}]
    assert "priorities-misplaced" in by_hand(world).passed


def test_what_has_only_just_started_is_given_time(by_hand):
    world = built_by_us()
    world.objects = [each for each in world.objects if not each["metadata"]["name"].startswith("cluster-autoscaler-1")]
    world.add_pods("cluster-autoscaler", "system-1", namespace="kube-system", age=20)
    world.set_status(state="Initializing")
    del world.find("Lease", "eks-spot")["spec"]
    assert (diagnosis := by_hand(world)).findings == []
    assert all("only just started" in reasons(diagnosis, rule) for rule in ("autoscaler-stale", "scaler-dead"))


def test_kubelets_that_lag_do_not_make_the_autoscalers_version_wrong(by_hand):
    (world := of_managed_groups()).container()["image"] = "cluster-autoscaler:v1.34.0"
    assert "no node as new" in reasons(by_hand(world), "autoscaler-version")


def test_a_type_that_the_table_lacks_is_named_and_the_known_ones_are_still_compared(by_hand):
    (world := of_managed_groups()).set_types("m5.large", "m99.large", "c5.large")
    diagnosis = by_hand(world)
    assert [each.mistake.id for each in diagnosis.findings] == ["unequal-shapes"]
    assert "lacks 'm99.large'" in reasons(diagnosis, "unequal-shapes")
