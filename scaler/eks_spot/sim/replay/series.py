"""Cost and nodes over time."""

from eks_spot.model.comparison import Sample

_SAMPLES = 336


class Series:
    def __init__(self, seconds: float) -> None:
        self.dollars = 0.0
        self._step = seconds / _SAMPLES
        self._sums = [[0.0, 0.0] for _ in range(_SAMPLES)]

    def add(self, start: float, end: float, usd_per_hour: float, nodes: int = 0) -> None:
        """In seconds from the start of the trace."""
        step = self._step
        self.dollars += usd_per_hour * (end - start) / 3600
        for number in range(int(start / step), min(int(end / step) + 1, _SAMPLES)):
            share = max(0, min(end, (number + 1) * step) - max(start, number * step)) / step
            self._sums[number][0] += usd_per_hour * share
            self._sums[number][1] += nodes * share

    def samples(self) -> list[Sample]:
        return [Sample(number * self._step, *sums) for number, sums in enumerate(self._sums)]
