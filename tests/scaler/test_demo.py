import re
import runpy
from dataclasses import asdict

from pulumi_eks_spot.offline import evaluate
from pulumi_eks_spot_policies import RULES
from pulumi_eks_spot_policies.offline import verdicts
from tests.command import eks_spot
from tests.policies.engine import from_declared, run_pack


def test_the_demo_runs_the_stack_the_pack_and_a_replay_and_says_where_its_page_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = eks_spot("demo")
    assert "24 Auto Scaling groups" in " ".join(output.split())
    assert f"It passes {len(RULES)} of {len(RULES)} rules, open-endpoint by an exemption" in output
    dollars = {name: float(text) for name, text in re.findall(r"^([a-z-]+) +([\d.]+) ", output, re.MULTILINE)}
    assert dollars["balanced"] < dollars["autoscaler"] < dollars["on-demand"] / 2
    assert "made up" in " ".join(output.split())
    assert output.endswith(f"{tmp_path / 'eks-spot-demo.html'}\n")
    assert "Plotly.newPlot" in (tmp_path / "eks-spot-demo.html").read_text(encoding="utf-8")


def test_the_rules_find_the_same_without_crossguard():
    declared = evaluate(lambda: runpy.run_module("tests.policies.bad_stack"))
    found = {rule: each["findings"] for rule, each in verdicts([asdict(each) for each in declared]).items()}
    expected = run_pack(from_declared(declared)).findings
    assert len(expected) > 5
    assert {rule: messages for rule, messages in found.items() if messages} == expected
