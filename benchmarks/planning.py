"""Measures `eks-spot plan` against its targets, and exits with 1 if it misses one.

quality: cost, evictions and planning again, on the scenarios under $EKS_SPOT_SAMPLES and on generated ones.
scale: time and memory on large generated clusters.
limit: a time limit that runs out.

The settings "uncapped" are the balanced preset with its caps and headroom off.
"""

import argparse
import os
import sys
import tempfile
from itertools import product
from pathlib import Path

from benchmarks.generated import KINDS, generate, write
from benchmarks.generated_groups import SPOT_SIZES, ZONES
from benchmarks.measured import RunFailed
from benchmarks.quality import Scenario, measure_quality
from benchmarks.samples import SAMPLES, read_samples
from benchmarks.scale import NODES, measure_limit, measure_scale
from benchmarks.verdicts import Verdicts

PARTS = ("quality", "scale", "limit")
_LARGE_KINDS = ("spike", "mixed")
_SIZES = (100, 500, 1000, 5000)
_PRESETS = ("eager", "balanced")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.planning", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default, all")
    option("--seeds", type=int, default=1, metavar="N", help="how many scenarios of each kind to generate (1)")
    option("--first-seed", type=int, default=1, metavar="N", help="another gives other scenarios (1)")
    option("--shapes", choices=SPOT_SIZES, action="append", help="of generated scenarios; by default, wide")
    option("--kind", choices=KINDS, action="append", help=f"by default all, and if large {' and '.join(_LARGE_KINDS)}")
    option("--nodes", type=int, action="append", metavar="N", help=f"by default {_SIZES}, and for limit {NODES}")
    option("--preset", choices=_PRESETS, action="append", help="for scale; by default, both")
    option("--limit", action="append", metavar="DURATION", help="by default, 2s")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"PART is {unknown[0]!r}; use one of {', '.join(PARTS)}")
    if options.seeds < 0:
        parser.error(f"--seeds is {options.seeds}; give 0 or more")
    if options.nodes and min(options.nodes) < len(ZONES):
        parser.error(f"--nodes is {min(options.nodes)}; give {len(ZONES)} or more")
    options.parts, options.samples = options.parts or PARTS, []
    if "quality" in options.parts and (root := os.environ.get(SAMPLES)):
        try:
            options.samples = [Scenario(*sample) for sample in read_samples(Path(root))]
        except (OSError, ValueError) as error:
            parser.error(f"{error}; set {SAMPLES} to a folder that holds scenarios/, or unset it")
    if tuple(options.parts) == ("quality",) and not (options.samples or options.seeds):
        parser.error(f"there is no scenario; set {SAMPLES} or raise --seeds")
    return options


def measure(options: argparse.Namespace, scratch: Path, verdicts: Verdicts) -> None:
    if "quality" in options.parts:
        if options.samples:
            measure_quality("Quality: the samples, against their own bounds", options.samples, scratch, verdicts)
        else:
            verdicts.say(f"The samples are skipped; set {SAMPLES} to a folder that holds scenarios/.")
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        generated = [
            Scenario(
                write(scratch / f"{kind}-{shapes}-{seed}", generate(kind, seed=seed, shapes=shapes)),
                has_blockers=kind == "mixed",
            )
            for kind, shapes, seed in product(options.kind or KINDS, options.shapes or ["wide"], seeds)
        ]
        if generated:
            measure_quality("Quality: generated, against the plan's bound", generated, scratch, verdicts)
    kinds = options.kind or _LARGE_KINDS
    if "scale" in options.parts:
        measure_scale(kinds, options.nodes or _SIZES, options.preset or _PRESETS, scratch, verdicts)
    if "limit" in options.parts:
        measure_limit(kinds, max(options.nodes or [NODES]), options.limit or ["2s"], scratch, verdicts)


def main() -> int:
    options, verdicts = parse_options(), Verdicts()
    with tempfile.TemporaryDirectory(prefix="planning-") as scratch:
        try:
            measure(options, Path(scratch), verdicts)
        except (RunFailed, ValueError) as error:
            verdicts.judge(str(error), ["it broke off"])
    verdicts.say(f"\nTargets missed: {verdicts.misses}.")
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
