import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from eks_spot.cli.options import AsJson, print_json
from eks_spot.cli.page_file import check_writable, write_page
from eks_spot.model.comparison import Policy
from eks_spot.model.errors import Unavailable

_POLICIES = (Policy.ON_DEMAND, Policy.AUTOSCALER, Policy.BALANCED)
_MADE_UP = "The trace and the prices are made up; they are not AWS's."


def demo(
    html: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the page.")] = Path("eks-spot-demo.html"),
    as_json: AsJson = False,
) -> None:
    """Try it without AWS.

    It evaluates the ready stack, runs the policy pack on it, and replays a sample trace.

    \b
    Examples:
      eks-spot demo
      eks-spot demo --html /tmp/demo.html --json
    """
    from eks_spot.cli.progress import progress_bar
    from eks_spot.conditions import assemble, general_pool
    from eks_spot.report.comparison import comparison_json, print_comparison
    from eks_spot.report.demo import StackSummary, print_stack, print_verdicts
    from eks_spot.report.page import replay_page
    from eks_spot.report.tables import new_console
    from eks_spot.sim.replay import compare
    from eks_spot.sim.sample import sample_prices, sample_trace

    check_writable(html)
    # Each part is printed as it is ready, since the whole takes a while.
    console = new_console()
    console.quiet = as_json
    declared = _output_of("pulumi_eks_spot.offline")
    print_stack(stack := StackSummary.of(json.loads(declared)), console)
    print_verdicts(verdicts := json.loads(_output_of("pulumi_eks_spot_policies.offline", declared)), console)

    console.print("\n3. A replay on those groups", style="bold")
    groups = general_pool(stack.zones)
    conditions = assemble(sample_trace(), sample_prices(groups), groups=groups).conditions
    with progress_bar(len(_POLICIES) + 1) as on_progress:
        comparison = compare(conditions, _POLICIES, on_progress=on_progress)
    print_comparison(comparison, [_MADE_UP], console)
    written = write_page(html, replay_page("a sample shop", comparison, [_MADE_UP], []))
    if as_json:
        replay = comparison_json(comparison, [_MADE_UP], [])
        print_json({"stack": stack._asdict(), "rules": verdicts, "replay": replay, "page": str(html.absolute())})
    else:
        typer.echo(f"\n{written}")


def _output_of(module: str, given: bytes = b"") -> bytes:
    # In a process of its own, since nothing in this package imports Pulumi or the policies.
    done = subprocess.run([sys.executable, "-m", module], input=given, capture_output=True, check=False)
    if done.returncode:
        raise Unavailable(f"{module} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout
