import copy
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pulumi_eks_spot_policies import RULES
from tests.policies.cases import FAILING, IN_DOUBT, PASSING
from tests.policies.engine import UNKNOWN, Given, autoscaler, group, managed, run_pack

EVERY_FAILING = [(rule, *case) for rule, cases in FAILING.items() for case in cases]


def test_every_rule_has_cases_of_both_kinds():
    assert [rule.id for rule in RULES] == list(FAILING) == list(PASSING)


@pytest.mark.parametrize(("rule", "stack", "words"), EVERY_FAILING)
def test_a_mistake_is_named_with_its_remedy(rule, stack, words):
    messages = run_pack(stack).findings[rule]
    assert words in messages[0]
    assert all("; " in message for message in messages)


@pytest.mark.parametrize(("rule", "stack"), [(rule, case) for rule, cases in PASSING.items() for case in cases])
def test_a_near_miss_is_checked_and_passes(rule, stack):
    report = run_pack(stack)
    assert (report.findings.get(rule), report.doubts.get(rule)) == (None, None)


@pytest.mark.parametrize(("rule", "stack", "words"), IN_DOUBT)
def test_what_the_stack_cannot_settle_is_reported_as_not_checked(rule, stack, words):
    report = run_pack(stack)
    assert rule not in report.findings
    assert words in report.doubts[rule][0]


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if item is not None:
            yield (*path, key)
            yield from places(item, (*path, key))


def with_value(stack, index, path, value):
    holder = inputs = copy.deepcopy(stack[index].inputs)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return [replace(each, inputs=inputs) if place == index else each for place, each in enumerate(stack)]


def each_value_unknown(stack):
    for index, resource in enumerate(stack):
        for path in places(resource.inputs):
            yield path, with_value(stack, index, path, UNKNOWN)


@pytest.mark.parametrize("rule", FAILING)
def test_no_unknown_value_hides_a_mistake_in_silence(rule):
    for path, stack in each_value_unknown(FAILING[rule][0][0]):
        report = run_pack(stack, only=rule)
        assert rule in report.findings or "not checked for" in report.doubts.get(rule, [""])[0], path


@pytest.mark.parametrize("rule", [rule.id for rule in RULES if rule.mandatory])
def test_no_unknown_value_makes_a_mandatory_rule_refuse_a_good_stack(rule):
    for path, stack in (each for case in PASSING[rule] for each in each_value_unknown(case)):
        assert rule not in run_pack(stack, only=rule).findings, path


@given(st.data(), st.sampled_from(["", "x", -1.5, True, [], {}, ["x"], [{}], {"x": "y"}, [UNKNOWN], "{", "\0"]))
def test_a_value_of_the_wrong_kind_breaks_no_rule(data, junk):
    _, stack, _ = data.draw(st.sampled_from(EVERY_FAILING))
    index = data.draw(st.integers(0, len(stack) - 1))
    path = data.draw(st.sampled_from(list(places(stack[index].inputs)) or [("spec",)]))
    report = run_pack([*with_value(stack, index, path, junk), group("bystander", ["m5.large", "c5.large"])])
    assert any("bystander" in message for message in report.findings["unequal-shapes"])


def test_what_is_unknown_of_one_group_is_named_and_the_others_are_still_judged():
    unknown = [replace(each := group(name), inputs={**each.inputs, "tags": UNKNOWN}) for name in "abcde"]
    report = run_pack([*unknown, group("untagged", tags={}), group("new", ["m5.large", "m99.large"])])
    assert report.doubts["missing-discovery-tags"] == [
        "not checked for a, b, c and 2 more: tags is not known until the update"
    ]
    assert report.findings["missing-discovery-tags"][0].startswith("untagged ")
    assert "lacks 'm99.large'" in report.doubts["unequal-shapes"][0]


def test_of_real_eksctl_lists_the_unequal_ones_are_refused(samples):
    refused = set()
    for path in (samples / "data/files/eksctl").iterdir():
        config = yaml.safe_load(path.read_bytes())
        for entry in config.get("nodeGroups", []) + config.get("managedNodeGroups", []):
            types = entry.get("instancesDistribution", {}).get("instanceTypes", [])
            verdicts = {"unequal-shapes" in run_pack([kind(types=types)]).findings for kind in (group, managed)}
            assert len(verdicts) == 1
            refused |= {path.stem} if verdicts.pop() else set()
    assert refused == {"eksctl-example-08", "user-04", "user-08"}


def test_of_real_priority_config_maps_the_broken_ones_are_refused(samples):
    found = {}
    for path in (samples / "data/files/priority-expander").iterdir():
        inputs = yaml.safe_load(path.read_bytes())
        stack = [Given("kubernetes:core/v1:ConfigMap", "expander", inputs), autoscaler("--expander=priority"), group()]
        found[path.stem] = [rule for rule in run_pack(stack).findings if rule.startswith(("priorities", "unmatched"))]
    assert {name: rules for name, rules in found.items() if rules} == {
        "issue-3735": ["priorities-misplaced"],
        "issue-4098": ["priorities-malformed", "priorities-misplaced"],
        "issue-8321": ["priorities-malformed"],
        **{name: ["unmatched-group"] for name in ("issue-3890", "kops", "upstream-readme", "user-01")},
    }
