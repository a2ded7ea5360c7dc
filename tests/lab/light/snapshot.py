"""A snapshot's folder, as the plain data that Kubernetes and AWS would serve."""

import csv
import math
from datetime import UTC, datetime

from eks_spot.files import parse_time, read_documents
from eks_spot.price_file import COLUMNS, read_prices


class Snapshot:
    def __init__(self, folder):
        (header,) = read_documents(_find(folder, "snapshot.json"))
        self.cluster, self.region = header.get("cluster", "lab"), header.get("region", "us-east-1")
        self.groups = read_documents(_find(folder, "groups.json"))[0]["AutoScalingGroups"]
        documents = read_documents(_find(folder, "cluster.*"))
        self.objects = [item for document in documents for item in document.get("items", [document])]
        self.market = Market(read_prices(_find(folder, "prices.csv"), parse_time("taken_at", header["taken_at"])))


class Market:
    """Prices as they were when the snapshot was taken. A type that has none is the last to be launched."""

    def __init__(self, prices):
        self._prices = prices

    def spot(self, instance_type, zone):
        return self._prices.spot.get((instance_type, zone), math.inf)

    def on_demand(self, instance_type):
        return self._prices.on_demand.get(instance_type, math.inf)

    def write(self, path):
        now = datetime.now(UTC).isoformat()
        spot = [(now, zone, name, "spot", price) for (name, zone), price in self._prices.spot.items()]
        on_demand = [(now, "", name, "on-demand", price) for name, price in self._prices.on_demand.items()]
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *spot, *on_demand])


def _find(folder, name):
    if not (found := [*folder.glob(name), *folder.glob(f"{name}.gz")]):
        raise FileNotFoundError(f"{folder} has no {name}; give a snapshot's folder")
    return found[0]
