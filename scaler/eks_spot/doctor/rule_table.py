"""The manual's table of the doctor's rules. `python -m eks_spot.doctor.rule_table` prints it."""

import sys

from eks_spot.doctor.checks import CHECKS


def rule_table() -> str:
    rows = ["| Rule | Severity | Finds |", "|---|---|---|"]
    for mistake, _ in CHECKS:
        rows.append(f"| `{mistake.id}` | {'**error**' if mistake.broken else 'warning'} | {mistake.finds} |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    sys.stdout.write(rule_table())
