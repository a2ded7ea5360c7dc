import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from eks_spot.cli.page_file import check_writable, write_page
from eks_spot.model import keys
from eks_spot.model.comparison import Policy
from eks_spot.model.errors import Unavailable, listed
from eks_spot.report.comparison import print_comparison
from eks_spot.report.prose import counted, say
from eks_spot.report.tables import new_console

_POLICIES = (Policy.ON_DEMAND, Policy.AUTOSCALER, Policy.BALANCED)
_MADE_UP = "The trace and the prices are made up; they are not AWS's."


def demo(
    html: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the page.")] = Path("eks-spot-demo.html"),
) -> None:
    """Without AWS: evaluate the ready stack, run the policy pack on it, and replay a sample trace on its groups."""
    # These are slow to import, and the other commands do without them.
    from eks_spot.cli.progress import progress_bar
    from eks_spot.conditions import assemble, general_pool
    from eks_spot.report.page import replay_page
    from eks_spot.sim.replay import compare
    from eks_spot.sim.sample import sample_prices, sample_trace

    check_writable(html)
    console = new_console()
    declared = _output_of("pulumi_eks_spot.offline")
    zones = _print_stack(json.loads(declared), console)
    _print_verdicts(json.loads(_output_of("pulumi_eks_spot_policies.offline", declared)), console)

    console.print("\n3. A replay on those groups", style="bold")
    groups = general_pool(zones)
    conditions = assemble(sample_trace(), sample_prices(groups), groups=groups).conditions
    with progress_bar(len(_POLICIES) + 1) as on_progress:
        comparison = compare(conditions, _POLICIES, on_progress=on_progress)
    print_comparison(comparison, [_MADE_UP], console)
    typer.echo("\n" + write_page(html, replay_page("a sample shop", comparison, [_MADE_UP], [])))


def _output_of(module: str, given: bytes = b"") -> bytes:
    # In a process of its own, since nothing in this package imports Pulumi or the policies.
    done = subprocess.run([sys.executable, "-m", module], input=given, capture_output=True, check=False)
    if done.returncode:
        raise Unavailable(f"{module} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def _print_stack(declared: Sequence[dict[str, Any]], console: Console) -> list[str]:
    """Returns its zones."""
    groups = [each for each in declared if each["type"] == "aws:autoscaling/group:Group"]
    zones, shapes = set(), defaultdict[str, set[str]](set)
    for group in groups:
        tags = {tag["key"]: tag["value"] for tag in group["inputs"]["tags"]}
        zones.add(zone := tags[keys.LABEL_TAG_PREFIX + keys.ZONE_LABEL])
        shape = group["name"].removesuffix(f"-{zone}").rpartition("-")[2]
        shapes[tags[keys.LABEL_TAG_PREFIX + keys.MARKET_LABEL]].add(shape)
    console.print("1. The ready stack, evaluated without AWS", style="bold")
    say(
        console,
        f"It declares {len(declared)} resources. Its {len(groups)} Auto Scaling groups have these shapes, "
        f"as vCPUs x GiB, in {listed(sorted(zones))}:",
    )
    for market in sorted(shapes, reverse=True):
        by_size = sorted(shapes[market], key=lambda name: [float(number) for number in name.split("x")])
        say(console, ", ".join(by_size), f"  {market:<11}")
    return sorted(zones)


def _print_verdicts(verdicts: dict[str, dict[str, Any]], console: Console) -> None:
    console.print("\n2. The policy pack, on that stack", style="bold")
    passed = sum(not (each["findings"] or each["doubts"]) for each in verdicts.values())
    exempt = [rule for rule, each in verdicts.items() if each["by_exemption"]]
    aside = f", {listed(exempt)} by an exemption that the stack declares" if exempt else ""
    say(console, f"It passes {passed} of {counted(len(verdicts), 'rule')}{aside}.")
    for rule, each in verdicts.items():
        for message in filter(None, [*each["findings"], each["doubts"]]):
            say(console, f"{rule}: {message}", "  ")
