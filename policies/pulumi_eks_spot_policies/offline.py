"""Runs the rules with no engine, and without pulumi-policy.

`python -m pulumi_eks_spot_policies.offline` reads what `python -m pulumi_eks_spot.offline` prints, and prints each
rule's verdict as JSON, for `eks-spot demo`.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from pulumi_eks_spot_policies.reading.groups import stack_of
from pulumi_eks_spot_policies.resources import Resource, Value
from pulumi_eks_spot_policies.rule import judge
from pulumi_eks_spot_policies.rules import RULES


def verdicts(declared: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, object]]:
    stack, found = stack_of([_resource(each) for each in declared]), {}
    for rule in RULES:
        verdict, strict = judge(rule, stack, {}), judge(rule, stack, {}, self_exemption=False)
        found[rule.id] = {
            "findings": [message for _, message in verdict.findings],
            "doubts": verdict.doubts,
            "by_exemption": bool(strict.findings and not verdict.findings),
        }
    return found


def _resource(declared: Mapping[str, Any]) -> Resource:
    return Resource(
        type=declared["type"],
        name=declared["name"],
        urn=declared["urn"],
        inputs=Value(declared["inputs"]),
        outputs=Value({"id": declared["id"], **declared["inputs"]}),
        ignore_changes=declared["ignore_changes"],
        provider_urn=declared["provider"].rpartition("::")[0],
        depends_on=declared["depends_on"],
    )


if __name__ == "__main__":
    json.dump(verdicts(json.load(sys.stdin)), sys.stdout)
