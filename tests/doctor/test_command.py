"""`eks-spot doctor` as a user runs it, on a live cluster and on what `eks-spot snapshot` saves of it."""

import json
import re
import shlex
import subprocess
from io import StringIO

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from eks_spot.doctor import EXAMINATION_FILE, examine
from eks_spot.model import keys
from eks_spot.report.doctor import print_diagnosis
from eks_spot.rules.diagnosis import Diagnosis, Finding, Severity
from eks_spot.rules.mistake import Fault
from eks_spot.rules.shapes import UNEQUAL_SHAPES
from tests.command import eks_spot, eks_spot_json
from tests.doctor.world import ZONES, built_by_us, of_managed_groups, runner
from tests.loopback import CLOSED_PORT

ODD_NAME = """-a b'c"$(d)`e`,f=[g]"""


def ailing():
    world = of_managed_groups()
    world.set_types("m5.large", "c5.xlarge")
    world.set_priorities("1: [general]")
    world.revoke("nodes", "update")
    world.add_instance(world.spot, age=4010)
    world.add_group(ODD_NAME, ["m5.large"], {"kubernetes.io/cluster/prod": "owned", "note": "hunter2"}, zones=ZONES)
    environment = {"QUEUE_URL": "https://sqs.example/1/hunter2", "WEBHOOK_URL": "hunter2"}
    world.objects.append(runner("nth", "aws-node-termination-handler:1", "--webhook-headers=hunter2", env=environment))
    world.waiting = [5]
    return world


@pytest.fixture
def on_cluster(served, tmp_path, monkeypatch):
    def options(world):
        served.world = world
        monkeypatch.setenv("KUBECONFIG", str(served.kubeconfig(tmp_path)))
        return "--cluster", world.name

    return options


def test_a_remedys_command_names_the_context_that_was_examined(on_cluster):
    (world := of_managed_groups()).set_status(age=900)
    (finding,) = eks_spot_json("doctor", *on_cluster(world), "--context", "c", status=1)["findings"]
    assert re.fullmatch("kubectl logs --namespace=scaling .* --context=c", finding["command"])


def test_a_snapshot_gives_the_findings_of_its_cluster_and_holds_no_secret(served, on_cluster, tmp_path):
    options, folder = on_cluster(ailing()), tmp_path / "saved"
    found = eks_spot_json("doctor", *options, status=1)
    rules = {each["rule"] for each in found["findings"]}
    assert rules > {"missing-kubernetes-rights", "instance-not-joined", "unread-queue", "missing-discovery-tags"}
    (prices := tmp_path / "prices.csv").write_text(
        "time,zone,instance_type,market,usd_per_hour\n2026-01-01T00:00:00Z,us-east-1a,m5.large,spot,0.04\n"
    )
    eks_spot("snapshot", folder, *options, "--prices", prices)
    assert eks_spot_json("doctor", folder, status=1) == found
    assert not re.search("hunter2|--v=4", (folder / EXAMINATION_FILE).read_text())


def test_the_report_fits_80_columns_and_has_errors_first_each_with_its_remedy(live):
    print_diagnosis(live(ailing()), Console(file=(printed := StringIO()), width=80, markup=False))
    lines = printed.getvalue().splitlines()
    headings = [line.partition(":")[0] for line in lines if line.startswith(("error", "warning"))]
    assert headings == sorted(headings)
    assert sum("Remedy: " in line for line in lines) >= len(headings) > 5
    assert max(map(len, lines)) <= 80


def test_a_remedys_command_takes_an_odd_name_as_text(live):
    (command,) = (each.command for each in live(ailing()).findings if each.mistake.id == "missing-discovery-tags")
    tags = json.loads(command[command.index("--tags") + 1])
    assert [(each["ResourceId"], each["Key"]) for each in tags] == [
        (ODD_NAME, keys.ENABLED_TAG),
        (ODD_NAME, keys.cluster_tag("prod")),
    ]


@settings(max_examples=25)
@given(st.lists(st.text("ab '\"\\$`;*[],-=\N{SNOWMAN}", max_size=130), min_size=1, max_size=4))
def test_a_printed_command_pastes_as_its_words(words):
    finding = Finding(UNEQUAL_SHAPES, Severity.ERROR, "a", Fault("b\x1b[2J", "c"), ["printf", r"%s\0", *words])
    print_diagnosis(Diagnosis("", [finding], [], []), Console(file=(printed := StringIO()), width=80, markup=False))
    text = printed.getvalue()
    assert "\x1b" not in text
    command = text[text.index("Remedy: c.\n") + len("Remedy: c.\n") :].partition("\n\n")[0]
    assert max(map(len, command.splitlines())) <= 80
    assert subprocess.check_output(["sh", "-c", command], text=True).split("\0")[:-1] == words


def test_only_an_error_fails_unless_it_is_strict(tmp_path):
    (world := of_managed_groups()).set_types("m5.large")
    document = eks_spot_json("doctor", folder := world.write_by_hand(tmp_path))
    assert ([each["severity"] for each in document["findings"]], document["healthy"]) == (["warning"], False)
    assert "0 errors and 1 warning" in eks_spot("doctor", folder, "--strict", status=1)
    unchecked = [f"--ignore={each['rule']}" for each in document["unchecked"]]
    assert "healthy" not in eks_spot("doctor", folder, "--strict", "--ignore", "Too-Few-Types", status=1)
    printed = eks_spot("doctor", folder, "--strict", "--ignore", "too-few-types", *unchecked)
    assert re.fullmatch(r"prod: healthy\. All \d+ rules pass\.\n", printed)


def test_a_command_in_json_is_one_shell_line(tmp_path):
    world = of_managed_groups()
    world.add_group(ODD_NAME, ["m5.large"], {keys.ENABLED_TAG: "true", keys.cluster_tag("prod"): "owned"})
    (finding,) = eks_spot_json("doctor", world.write_by_hand(tmp_path))["findings"]
    assert (finding["rule"], finding["subject"]) == ("zone-rebalancing", f"group {ODD_NAME}")
    assert f"--auto-scaling-group-name={ODD_NAME}" in shlex.split(finding["command"])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (EXAMINATION_FILE, '{"version": 2}', "examination.json: version is 2, and this release reads 1; upgrade"),
        (EXAMINATION_FILE, '{"version": 1, "queues": 3}', "examination.json: "),
        (EXAMINATION_FILE, '{"version": 1, "other_groups": [{}]}', "examination.json: "),
        (EXAMINATION_FILE, '{"version": 1, "kubernetes_version": ', "examination.json: is not valid JSON"),
        ("groups.json", '{"AutoScalingGroups": [{"AutoScalingGroupName": "a"}]}', "groups.json: "),
        ("cluster.json", '{"kind": "Lease", "metadata": {"name": "eks-spot"}, "spec": {"renewTime": "x"}}', "Lease"),
        ("cluster.yaml", "{}", "remove all but one"),
    ],
)
def test_a_bad_file_is_named_in_one_line(tmp_path, name, content, words):
    (of_managed_groups().write_by_hand(tmp_path) / name).write_text(content)
    assert words in eks_spot("doctor", tmp_path, status=2)


def test_other_mistakes_get_one_line(tmp_path, on_cluster, monkeypatch):
    assert "did you mean unequal-shapes?" in eks_spot("doctor", tmp_path, "--ignore", "unequal", status=2)
    assert "has no snapshot.json" in eks_spot("doctor", tmp_path, status=2)
    assert "leave one out" in eks_spot("doctor", tmp_path, "--context", "prod", status=2)
    monkeypatch.setenv("AWS_ENDPOINT_URL", CLOSED_PORT)
    assert "Could not connect" in eks_spot("doctor", *on_cluster(of_managed_groups()), status=2)


def test_a_user_with_no_right_at_all_still_gets_an_examination(served):
    world = built_by_us()
    world.refused = {"deployments", "nodes", "configmaps", "leases", "autoscaling:DescribeAutoScalingGroups"}
    saved = msgspec.to_builtins(examine(served.connection(world)))
    assert saved.keys() == {"version", "kubernetes_version", "gaps"}
    assert saved["gaps"].keys() == {"controllers", "nodes", "priorities", "status", "lease", "groups"}
