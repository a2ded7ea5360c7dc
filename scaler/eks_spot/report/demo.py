"""What the demo says of the ready stack, and of the policy pack's verdicts on it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from rich.console import Console

from eks_spot.model import keys
from eks_spot.model.errors import listed
from eks_spot.report.prose import counted, say


class StackSummary(NamedTuple):
    resources: int
    groups: int
    zones: list[str]
    shapes: dict[str, list[str]]
    """By market."""

    @staticmethod
    def of(declared: Sequence[dict[str, Any]]) -> "StackSummary":
        groups = [each for each in declared if each["type"] == "aws:autoscaling/group:Group"]
        zones, shapes = set(), defaultdict[str, set[str]](set)
        for group in groups:
            tags = {tag["key"]: tag["value"] for tag in group["inputs"]["tags"]}
            zones.add(zone := tags[keys.LABEL_TAG_PREFIX + keys.ZONE_LABEL])
            shape = group["name"].removesuffix(f"-{zone}").rpartition("-")[2]
            shapes[tags[keys.LABEL_TAG_PREFIX + keys.MARKET_LABEL]].add(shape)
        by_size = {market: sorted(shapes[market], key=_size) for market in sorted(shapes, reverse=True)}
        return StackSummary(len(declared), len(groups), sorted(zones), by_size)


def _size(shape: str) -> list[float]:
    return [float(number) for number in shape.split("x")]


def print_stack(stack: StackSummary, console: Console) -> None:
    console.print("1. The ready stack, evaluated without AWS", style="bold")
    say(
        console,
        f"It declares {stack.resources} resources. Its {stack.groups} Auto Scaling groups have these shapes, "
        f"as vCPUs x GiB, in {listed(stack.zones)}:",
    )
    for market, shapes in stack.shapes.items():
        say(console, ", ".join(shapes), f"  {market:<11}")


def print_verdicts(verdicts: dict[str, dict[str, Any]], console: Console) -> None:
    console.print("\n2. The policy pack, on that stack", style="bold")
    passed = sum(not (each["findings"] or each["doubts"]) for each in verdicts.values())
    exempt = [rule for rule, each in verdicts.items() if each["by_exemption"]]
    aside = f", {listed(exempt)} by an exemption that the stack declares" if exempt else ""
    say(console, f"It passes {passed} of {counted(len(verdicts), 'rule')}{aside}.")
    for rule, each in verdicts.items():
        for message in filter(None, [*each["findings"], each["doubts"]]):
            say(console, f"{rule}: {message}", "  ")
