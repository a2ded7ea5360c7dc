"""What is deployed in each of the scaler's modes."""

import pytest

from eks_spot.model import keys
from pulumi_eks_spot import ExistingCluster, Scaler, ScalerSettings
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import WithClusters
from tests.components.declared import (
    aws_rights,
    containers_of,
    of_kind,
    only,
    priority_map,
    rights,
    waits_for,
    with_cluster,
)

ONLY_EMPTY_NODES = {"--max-drain-parallelism=0", "--max-bulk-soft-taint-count=0", "--new-pod-scale-up-delay=5s"}
SCALERS_OWN = {("pods", "delete"), ("nodes", "patch"), ("pods", "patch"), ("configmaps", "patch")}

# From all the keys, so that a new one is checked too.
OTHERS_TAINTS = {
    keys.SYSTEM_TAINT,
    keys.UNSCHEDULABLE_TAINT,
    keys.AUTOSCALER_DELETION_TAINT,
    keys.AUTOSCALER_CANDIDATE_TAINT,
}
SCALERS_TAINTS = [key for name, key in vars(keys).items() if name.endswith("_TAINT") and key not in OTHERS_TAINTS]


@pytest.fixture(scope="module")
def sidecar():
    modes = ("on", "observe", "off")
    return {mode: with_cluster(scaler=ScalerSettings(mode=mode, image="scaler:1")) for mode in modes}


@pytest.fixture(scope="module")
def standalone():
    def declared(mode):
        def program():
            Scaler("s", cluster=ExistingCluster("c", cluster="prod"), mode=mode, image="scaler:1")

        return evaluate(program, account=WithClusters())

    return {mode: declared(mode) for mode in ("on", "observe")}


def flags_of(declared):
    return set(containers_of(declared)["cluster-autoscaler"]["args"])


def pulumi_owns_the_priorities(declared):
    config_map = priority_map(declared)
    forced = "pulumi.com/patchForce" in config_map.inputs["metadata"]["annotations"]
    assert forced is not (config_map.ignore_changes == ["data"])
    return forced


def test_on_the_scaler_has_the_priorities_and_the_nodes_that_hold_pods(sidecar):
    assert "--mode=on" in containers_of(sidecar["on"])["scaler"]["args"]
    assert not pulumi_owns_the_priorities(sidecar["on"])
    assert flags_of(sidecar["on"]) - flags_of(sidecar["off"]) == ONLY_EMPTY_NODES
    assert rights(sidecar["on"]) - rights(sidecar["observe"]) == SCALERS_OWN


def test_paused_stays_so_through_an_update_since_no_stack_declares_the_pause(sidecar, standalone):
    for declared in [*sidecar.values(), *standalone.values()]:
        names = {each.inputs["metadata"]["name"] for each in of_kind(declared, "ConfigMap").values()}
        assert names <= {keys.PRIORITY_CONFIG_MAP, keys.STATE_CONFIG_MAP}


def test_dead_it_leaves_a_ranking_a_lease_to_alert_on_and_an_autoscaler_that_removes_empty_nodes(sidecar):
    declared = sidecar["on"]
    assert "priorities" in priority_map(declared).inputs["data"]
    assert keys.SCALER_LEASE in {each.inputs["metadata"]["name"] for each in of_kind(declared, "Lease").values()}
    assert not [flag for flag in flags_of(declared) if flag.startswith("--scale-down")]
    # As an init container, or with a probe of its readiness or start, it could hold the autoscaler back.
    assert "initContainers" not in only(declared, "Deployment").inputs["spec"]["template"]["spec"]
    assert [key for key in containers_of(declared)["scaler"] if key.endswith("Probe")] == ["livenessProbe"]


def test_observe_leaves_the_autoscaler_as_if_there_were_no_scaler(sidecar):
    assert "--mode=observe" in containers_of(sidecar["observe"])["scaler"]["args"]
    assert pulumi_owns_the_priorities(sidecar["observe"])
    assert flags_of(sidecar["observe"]) == flags_of(sidecar["off"])
    added = rights(sidecar["observe"]) - rights(sidecar["off"])
    assert {right for right in added if right[1] not in ("get", "list", "watch")} == {("leases", "patch")}


def test_off_has_no_container_record_or_right_of_the_scalers(sidecar):
    declared = sidecar["off"]
    assert list(containers_of(declared)) == ["cluster-autoscaler"]
    assert pulumi_owns_the_priorities(declared)
    assert not flags_of(declared) & ONLY_EMPTY_NODES
    assert not rights(declared) & {*SCALERS_OWN, ("deployments", "list"), ("resourcequotas", "list")}
    assert only(declared, "ConfigMap") is priority_map(declared)
    assert only(declared, "Lease").inputs["metadata"]["name"] == keys.AUTOSCALER


def test_pods_may_be_patched_only_in_mode_on_and_only_once_the_policy_is_there(sidecar, standalone):
    for mode, declared in [*sidecar.items(), *standalone.items()]:
        patching = [role for role in of_kind(declared, "ClusterRole").values() if ("pods", "patch") in rights([role])]
        assert len(patching) == (mode == "on")
        assert len(of_kind(declared, "ValidatingAdmissionPolicy")) == (2 if mode == "on" else 0)
        for role in patching:
            before = {each.split()[0] for each in waits_for(declared, role)}
            assert {"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} <= before


def test_a_scaler_may_watch_the_autoscalers_status_and_read_failed_launches(sidecar, standalone):
    for declared in (sidecar["on"], sidecar["observe"], *standalone.values()):
        rules = [rule for role in of_kind(declared, "v1:Role").values() for rule in role.inputs["rules"]]
        assert any(
            rule["resources"] == ["configmaps"] and {"get", "list", "watch"} <= {*rule["verbs"]}
            for rule in rules
            if keys.AUTOSCALER_STATUS_CONFIG_MAP in rule.get("resourceNames", [keys.AUTOSCALER_STATUS_CONFIG_MAP])
        )
        assert {"autoscaling:DescribeScalingActivities", "ec2:DescribeLaunchTemplates"} <= aws_rights(declared).keys()
        assert "autoscaling:DescribeInstanceRefreshes" in aws_rights(declared)


def test_only_a_scaler_that_acts_may_complete_a_hook_and_only_on_its_clusters_groups(sidecar, standalone):
    for mode, declared in [*sidecar.items(), *standalone.items()]:
        statement = aws_rights(declared).get("autoscaling:CompleteLifecycleAction")
        assert (statement is not None) is (mode == "on")
        assert statement is None or "aws:ResourceTag/k8s.io/cluster-autoscaler/" in str(statement["Condition"])


def test_a_scaler_that_is_not_off_reads_a_queue_of_its_own(sidecar, standalone):
    assert not of_kind(sidecar["off"], "Queue") | of_kind(sidecar["off"], "EventRule")
    assert not [action for action in aws_rights(sidecar["off"]) if action.startswith("sqs:")]
    for declared in (sidecar["on"], sidecar["observe"], *standalone.values()):
        name = only(declared, "Queue").inputs["name"]
        assert f"--queue=https://sqs.example/{name}" in containers_of(declared)["scaler"]["args"]
        granted = {action: each["Resource"] for action, each in aws_rights(declared).items() if "sqs:" in action}
        arn = only(declared, "EventTarget").inputs["arn"]
        assert granted == {"sqs:ReceiveMessage": arn, "sqs:DeleteMessage": arn}
        assert arn.endswith(f":{name}")


def test_a_scaler_listens_on_its_pods_address_where_its_probe_asks(sidecar, standalone):
    for declared in (sidecar["on"], standalone["observe"]):
        scaler = containers_of(declared)["scaler"]
        assert f"--listen=$(POD_IP):{keys.SCALER_PORT}" in scaler["args"]
        assert {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}} in scaler["env"]
        assert scaler["ports"] == [{"name": "scaler-metrics", "containerPort": keys.SCALER_PORT}]
        assert scaler["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": keys.SCALER_PORT}


@pytest.mark.parametrize("taint", SCALERS_TAINTS)
def test_r18_the_scalers_taints_stay_out_of_the_autoscalers_templates_and_leave_nodes_ready(sidecar, taint):
    flags = flags_of(sidecar["on"])
    assert taint.startswith("status-taint.cluster-autoscaler.kubernetes.io/") or f"--status-taint={taint}" in flags
    assert not flags & {f"--startup-taint={taint}", f"--ignore-taint={taint}"}
