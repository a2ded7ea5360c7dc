"""How long plans for large clusters take, and what is left of one whose time runs out."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.generated import generate, write
from benchmarks.measured import measured
from benchmarks.plans import checked_plan, ratio
from benchmarks.verdicts import Verdicts
from tests.builders import Files

NODES, PODS_A_NODE = 1000, 30
SECONDS, MEGABYTES, FIRST_MOVE_SECONDS = 20, 400, 5
"""For clusters of up to that many nodes."""
TENFOLD_TIME = 15


def measure_scale(
    kinds: Sequence[str], sizes: Sequence[int], presets: Sequence[str], scratch: Path, verdicts: Verdicts
) -> None:
    title = f"Scale: {PODS_A_NODE} pods and one workload for each node"
    columns = ("/bound", "moves", "evicted", "seconds", "  cpu", "x tenth", "   MB", "first move")
    verdicts.table(title, "kind     ", "nodes", "settings ", *columns)
    seconds: dict[tuple[str, float, str], float] = {}
    for kind, nodes in ((kind, nodes) for kind in kinds for nodes in sorted(sizes)):
        folder, files = _cluster(kind, nodes, scratch)
        for preset in presets:
            plan = checked_plan(folder, files, preset)
            run, first = plan.run, measured("benchmarks.first_moves", folder, preset).output
            seconds[kind, nodes, preset], tenth = run.seconds, seconds.get((kind, nodes / 10, preset))
            missed = {
                f"over {SECONDS} s": nodes <= NODES and run.seconds > SECONDS,
                f"over {MEGABYTES} MB": nodes <= NODES and run.megabytes > MEGABYTES,
                f"first move over {FIRST_MOVE_SECONDS} s": nodes <= NODES and first["seconds"] > FIRST_MOVE_SECONDS,
                "no first move": plan.evictions and not first["found"],
                f"over {TENFOLD_TIME} times a tenth's time": tenth and run.seconds > TENFOLD_TIME * tenth,
            }
            over = ratio(plan.cost_after, run.output["lower_bound"])
            result = f"{over:.3f}", len(run.output["moves"]), plan.evictions.total()
            times = f"{run.seconds:.1f}", f"{run.cpu_seconds:.1f}", f"{run.seconds / tenth:.1f}" if tenth else ""
            cells = [kind, nodes, preset, *result, *times, f"{run.megabytes:.0f}", f"{first['seconds']:.2f}"]
            verdicts.row(cells, [*plan.faults, *(text for text, is_missed in missed.items() if is_missed)])


def measure_limit(kinds: Sequence[str], nodes: int, limits: Sequence[str], scratch: Path, verdicts: Verdicts) -> None:
    title = "Time limit: eager's plan is valid, and says that it was cut short"
    verdicts.table(title, "kind     ", "nodes", "limit", "seconds", "complete", "moves", "   $/hour", "    after")
    for kind in kinds:
        folder, files = _cluster(kind, nodes, scratch)
        for limit in limits:
            plan = checked_plan(folder, files, "eager", limit)
            output = plan.run.output
            costs = f"{output['cost']:.3f}", f"{plan.cost_after:.3f}"
            cells = [kind, nodes, limit, f"{plan.run.seconds:.1f}", output["complete"], len(output["moves"]), *costs]
            verdicts.row(cells, [*plan.faults, *(["not cut short; lower --limit"] if output["complete"] else [])])


def _cluster(kind: str, nodes: int, scratch: Path) -> tuple[Path, Files]:
    files = generate(kind, nodes=nodes, pods=PODS_A_NODE * nodes, workloads=nodes, seed=1)
    return write(scratch / "large", files), files
