"""Small traces and price files for replays."""

from eks_spot.catalog.instance_types import known_types
from eks_spot.price_file import COLUMNS as PRICE_COLUMNS
from eks_spot.trace_file import COLUMNS

ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
TYPES = (
    *("m5.large", "c5.xlarge", "m5.xlarge", "r5.xlarge", "m5.2xlarge", "c5.4xlarge", "r5.4xlarge"),
    *("g4dn.xlarge", "g4dn.4xlarge", "g4dn.12xlarge"),
)


def write_trace(folder, *rows):
    (folder / "trace.csv").write_text("\n".join([",".join(COLUMNS), *rows]), encoding="utf-8")
    return folder / "trace.csv"


def write_prices(folder, *changes, zones=ZONES, types=TYPES, on_demand=True):
    """On 1 March 2026 spot costs two fifths of on-demand."""
    rows = [",".join(PRICE_COLUMNS)]
    for each in map(known_types().get, types):
        price = 0.035 * each.vcpus + 0.0035 * each.memory_mib / 1024 + 0.3 * each.gpus
        rows += [f"2026-03-01,,{each.name},on-demand,{price:.4f}"] * on_demand
        rows += [f"2026-03-01,{zone},{each.name},spot,{0.4 * price:.4f}" for zone in zones]
    (folder / "prices.csv").write_text("\n".join([*rows, *changes]))
    return folder / "prices.csv"
