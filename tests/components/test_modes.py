"""What is deployed in each of the scaler's modes."""

import pytest

from eks_spot.model import keys
from pulumi_eks_spot import ExistingCluster, Scaler, ScalerSettings
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import WithClusters
from tests.components.declared import containers_of, of_kind, only, priority_map, rights, waits_for, with_cluster

ONLY_EMPTY_NODES = {"--max-drain-parallelism=0", "--max-bulk-soft-taint-count=0", "--new-pod-scale-up-delay=5s"}
SCALERS_OWN = {("pods", "delete"), ("nodes", "patch"), ("pods", "patch"), ("configmaps", "patch")}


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
    # As an init container, or with a probe, it could keep the autoscaler from starting.
    assert "initContainers" not in only(declared, "Deployment").inputs["spec"]["template"]["spec"]
    assert not [key for key in containers_of(declared)["scaler"] if key.endswith("Probe")]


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


@pytest.mark.parametrize("taint", [keys.DRAINING_TAINT, keys.CLOSED_TAINT, keys.AVOIDED_TAINT])
def test_the_scalers_taints_stay_out_of_the_autoscalers_templates_and_leave_nodes_ready(sidecar, taint):
    flags = flags_of(sidecar["on"])
    assert taint.startswith("status-taint.cluster-autoscaler.kubernetes.io/") or f"--status-taint={taint}" in flags
    assert not flags & {f"--startup-taint={taint}", f"--ignore-taint={taint}"}
