"""ConfigMaps, statuses and listings that real clusters have had."""

import json

import pytest
import yaml

from eks_spot.doctor import diagnose, saved_evidence
from eks_spot.kube.autoscaler_report import GroupReport, Report, read_report
from tests.doctor.world import World, of_managed_groups

OLD_TEXT = """Cluster-autoscaler status at 2019-09-02 14:57:47.683724023 +0000 UTC:
Cluster-wide:
  Health:      Unhealthy (ready=2 unready=9 notStarted=0 longNotStarted=0 registered=11 longUnregistered=3)

NodeGroups:
  Name:        a
  Health:      Healthy (ready=1 registered=1 longUnregistered=3 cloudProviderTarget=4 (minSize=1, maxSize=7))
               LastProbeTime:      2019-09-02 14:57:47.467422992 +0000 UTC m=+238.237952298
  ScaleUp:     NoActivity (ready=1 cloudProviderTarget=4)

  Name:        b
  Health:      Healthy (ready=1 registered=1 longUnregistered=0 cloudProviderTarget=1 (minSize=1, maxSize=7))
               LastProbeTime:      2019-09-02 14:57:47.467422992 +0000 UTC m=+238.237952298
               LastTransitionTime: 2019-09-02 14:54:02.209305948 +0000 UTC m=+12.979835247
  ScaleUp:     Backoff (ready=1 cloudProviderTarget=1)
"""


def rules_of(diagnosis):
    return sorted({each.mistake.id for each in diagnosis.findings})


def real_status(samples, name):
    text = (samples / "data/files/autoscaler-status" / name).read_text()
    return yaml.safe_load(text).get("data", {}).get("status", text)


def test_of_real_priorities_the_broken_ones_are_found(samples, by_hand):
    found = {}
    for path in (samples / "data/files/priority-expander").iterdir():
        (world := of_managed_groups()).set_priorities(yaml.safe_load(path.read_bytes())["data"]["priorities"])
        found[path.stem] = rules_of(by_hand(world))
    assert {name: rules for name, rules in found.items() if rules} == {
        **{name: ["priorities-malformed"] for name in ("issue-4098", "issue-8321")},
        **{name: ["unmatched-group"] for name in ("issue-3890", "kops", "upstream-readme", "user-01")},
    }


@pytest.mark.parametrize(
    ("name", "group", "late", "backoff"),
    [
        ("issue-2287-eks-text-format.truncated.yaml", "work-default-eks-spot1", 0, ""),
        ("pr-6375-gke-yaml-format.truncated.yaml", "-default-pool-40ce0341-grp", 0, ""),
        ("upstream-fixture-yaml-format.yaml", "sample-node-group", 1, "Instance 'sample-node-group-40ce0341-t28s'"),
    ],
)
def test_real_statuses_are_read_and_are_stale_by_now(samples, by_hand, name, group, late, backoff):
    report = read_report(text := real_status(samples, name))
    ((named, said),) = report.groups.items()
    assert named.endswith(group)
    assert (report.unhealthy, said.long_unregistered, said.backoff.partition(" creation")[0]) == (False, late, backoff)
    (world := of_managed_groups()).find("ConfigMap", "status")["data"]["status"] = text
    assert rules_of(by_hand(world)) == ["autoscaler-stale", *(["launch-failing"] if backoff else [])]


def test_trouble_is_read_in_the_older_text_too_and_anything_else_is_unread():
    assert read_report(OLD_TEXT) == Report(True, {"a": GroupReport(3), "b": GroupReport(0, "it gives no reason")})
    assert {read_report(text) for text in ("", "[", "nodeGroups: 3", "[" * 9000)} == {None}


def test_the_autoscalers_count_of_late_instances_settles_one_of_unknown_age(by_hand):
    (world := of_managed_groups()).add_instance(world.spot)
    late = {"name": world.spot["AutoScalingGroupName"], "health": {"nodeCounts": {"longUnregistered": 1}}}
    world.set_status(groups=[late])
    assert [(each.mistake.id, each.severity) for each in by_hand(world).findings] == [("instance-not-joined", "error")]


def test_a_real_listing_shows_its_autoscaler_without_groups_and_karpenters_nodes(samples, tmp_path):
    World("real", "").write_by_hand(tmp_path)
    listings = (samples / "data/files/kubectl").iterdir()
    (tmp_path / "cluster.json").write_text("\n".join(json.dumps(json.loads(each.read_bytes())) for each in listings))
    diagnosis = diagnose(saved_evidence(tmp_path))
    assert rules_of(diagnosis) == ["autoscaler-missing", "no-requests", "second-autoscaler"]
    assert diagnosis.findings[0].fault.problem == "is given no groups"
    assert "autoscaler-version" in diagnosis.passed


def test_the_scenarios_have_no_error(samples):
    diagnosis = diagnose(saved_evidence(samples / "scenarios/spread"))
    assert "fragile-allocation-strategy" in rules_of(diagnosis)
    assert {each.severity for each in diagnosis.findings} == {"warning"}
