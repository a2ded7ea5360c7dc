"""The manual's table of rules. `python -m pulumi_eks_spot_policies.rule_table` prints it."""

import sys

from pulumi_eks_spot_policies.rules import RULES


def rule_table() -> str:
    rows = ["| Rule | Level | Finds | Why | Config |", "|---|---|---|---|---|"]
    for rule in RULES:
        level = ("**mandatory**" if rule.mandatory else "advisory") + (", stack" if rule.needs_stack else "")
        config = f"`{limit.key}`: {limit.default}" if (limit := rule.threshold) else ""
        rows.append(f"| `{rule.id}` | {level} | {rule.finds} | {rule.reason} | {config} |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    sys.stdout.write(rule_table())
