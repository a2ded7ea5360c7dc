"""What is measured on either side, and how the two are compared."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from benchmarks.verdicts import Verdicts
from eks_spot.model.comparison import Sample

TARGET = 0.05
_STRETCHES = 12


class Figures(Struct, frozen=True):
    dollars: float
    launches: int
    evictions: int
    samples: Sequence[Sample]


def print_comparison(policy: str, lab: Figures, replays: Sequence[Figures], verdicts: Verdicts) -> None:
    """The replay's figure is the mean over its seeds, since the autoscaler breaks ties at random."""
    verdicts.say(f"\n{policy}\n{'from minute':>11}  {'lab, $/h':>9}  {'replay':>7}  {'lab, nodes':>11}  {'replay':>7}")
    step = len(lab.samples) // _STRETCHES
    for first in range(0, len(lab.samples), step):
        (cost, nodes), (its_cost, its_nodes) = (_means(side, slice(first, first + step)) for side in ([lab], replays))
        minute = lab.samples[first].seconds / 60
        verdicts.say(f"{minute:11.1f}  {cost:9.3f}  {its_cost:7.3f}  {nodes:11.1f}  {its_nodes:7.1f}")
    verdicts.say(f"\n{'':11}  {'lab':>9}  {'replay':>7}  its range")
    for name, form in (("dollars", ".4f"), ("launches", ".0f"), ("evictions", ".0f")):
        each = [getattr(replay, name) for replay in replays]
        sides = f"{getattr(lab, name):9{form}}  {fmean(each):7{form}}"
        verdicts.say(f"{name:>11}  {sides}  {min(each):{form}} to {max(each):{form}}")
    if not lab.dollars:
        verdicts.judge(f"{policy}:", ["the lab launched nothing"])
        return
    difference = fmean(replay.dollars for replay in replays) / lab.dollars - 1
    misses = [f"not under {TARGET:.0%}"] if abs(difference) >= TARGET else []
    verdicts.judge(f"{policy}: the replay's cost is {difference:+.1%} from the lab's", misses)


def _means(runs: Sequence[Figures], stretch: slice) -> tuple[float, float]:
    samples = [sample for run in runs for sample in run.samples[stretch]]
    return fmean(each.usd_per_hour for each in samples), fmean(each.nodes for each in samples)
