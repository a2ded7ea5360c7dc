"""A short trace that makes nodes come, run underused and stand empty, early enough for the timers to run out."""

from random import Random

from eks_spot.model.resources import GIB, Resources
from eks_spot.model.trace import PodKind, TracePod
from eks_spot.sim.sample import scaled_service

# Name, millicores, GiB, and replicas at first, at the peak, after it and in a late rise
_SERVICES = (
    ("web", 500, 1, (28, 96, 24, 48)),
    ("api", 1000, 3, (16, 56, 12, 24)),
    ("search", 2000, 6, (6, 18, 4, 8)),
    ("checkout", 750, 2, (12, 32, 8, 8)),
    ("cache", 250, 6, (10, 10, 10, 10)),
    ("campaign", 1500, 2, (0, 40, 0, 0)),
    ("preview", 500, 4, (24, 24, 0, 0)),
)
# From and to, as shares of the trace. The steps are when a service takes each of those sizes.
_STEPS = ((0, 0.04), (0.07, 0.16), (0.24, 0.34), (0.85, 0.92))
_JOB_STARTS, _JOB_LENGTHS = (0.03, 0.2), (0.08, 0.45)
_JOBS, _JOB_SIZES = 24, ((1000, 2), (2000, 4), (3000, 12))


def short_trace(seed: int, seconds: int) -> list[TracePod]:
    dice = Random(f"trace {seed}")

    def drawn(shares: tuple[float, float]) -> int:
        return round(seconds * dice.uniform(*shares))

    pods: list[TracePod] = []
    for name, millicores, gib, sizes in _SERVICES:
        scale = dice.uniform(0.75, 1.25)
        steps = [(drawn(shares), round(size * scale)) for shares, size in zip(_STEPS, sizes, strict=True)]
        pods += scaled_service(name, Resources(millicores, gib * GIB, pods=1), steps, seconds)
    for _ in range(_JOBS):
        start, (millicores, gib) = drawn(_JOB_STARTS), dice.choice(_JOB_SIZES)
        requests = Resources(millicores, gib * GIB, pods=1)
        pods.append(TracePod("batch", PodKind.JOB, start, start + drawn(_JOB_LENGTHS), requests))
    return sorted(pods, key=lambda pod: pod.start)
