"""What each pod is worth: its going rate in the cheapest fleet. A node that costs more than its pods is wasteful."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from eks_spot.model.pods import PodClass
from eks_spot.model.resources import GIB, Resources
from eks_spot.planner.offers import Offer
from eks_spot.planner.rates import going_rates
from eks_spot.planner.worth import NOTHING
from eks_spot.scheduling.packing import SLOT_SIZE

# Even a resource that is to spare has some worth, or room for it would not be told from none.
_LEAST_SHARE = 0.05


class Values:
    def __init__(self, demand: Counter[PodClass], offers: Iterable[Offer], unit_price: float) -> None:
        """The unit price, for a vCPU's worth, serves where no offer takes the pods."""
        rates = going_rates(demand, [(offer.host, max(offer.price.weighed, NOTHING)) for offer in offers])
        self._rates = {pod: rate for pod, rate in rates.items() if rate > 0}
        plain = sorted((pod.requests, rate, demand[pod]) for pod, rate in self._rates.items() if not pod.requests.gpus)
        asked = np.array([(each.cpu / 1000, each.memory / (10 * GIB)) for each, _, _ in plain]).reshape(-1, 2)
        fitted = np.array([max(unit_price, NOTHING)] * 2)
        if asked.any():
            weights = np.sqrt([count for _, _, count in plain])
            fitted = np.linalg.lstsq(asked * weights[:, None], weights * [rate for _, rate, _ in plain])[0]
        fitted = np.maximum(fitted, max(_LEAST_SHARE * fitted.max(), NOTHING / 1000))
        self.resource_rates = float(fitted[0]) / 1000, float(fitted[1]) / (10 * GIB)
        """Of a millicore and of a byte, as best they explain the pods' rates."""

    def of(self, pod: PodClass) -> float:
        if (rate := self._rates.get(pod)) is None:
            rate = self._rates[pod] = max(self.of_room(pod.requests), self.resource_rates[0] * 1000 * SLOT_SIZE)
        return rate

    def of_room(self, room: Resources) -> float:
        cpu_rate, memory_rate = self.resource_rates
        return cpu_rate * (room.cpu + 1000 * Resources(gpus=room.gpus).size) + memory_rate * room.memory
