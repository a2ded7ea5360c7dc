"""From the files that a user gives to the conditions of a replay."""

from pathlib import Path

from eks_spot.conditions.assembly import Assembled, assemble, priced_policies
from eks_spot.conditions.availability import availability_by_zone
from eks_spot.conditions.default_groups import general_pool
from eks_spot.model.errors import BadInput
from eks_spot.model.trace import Trouble
from eks_spot.price_file import read_price_rows
from eks_spot.snapshot import prices_path, read_snapshot
from eks_spot.trace_file import read_trace

__all__ = ["Assembled", "assemble", "availability_by_zone", "general_pool", "priced_policies", "read_conditions"]


def read_conditions(
    trace: Path,
    prices: Path | None = None,
    *,
    groups: Path | None = None,
    start: float | None = None,
    trouble: Trouble | None = None,
    seed: int = 0,
) -> Assembled:
    """`groups` is a snapshot folder, whose prices are taken if there are no others."""
    pods, own = read_trace(trace), read_snapshot(groups).groups if groups else None
    if not (prices := prices or (groups and prices_path(groups))):
        raise BadInput("--prices is missing; give a file from `eks-spot prices`, or --groups DIR to take a snapshot's")
    if not (rows := read_price_rows(prices)):
        raise BadInput(f"{prices}: has no prices; add a row for each, as in 2024-02-02,us-east-1a,m5.large,spot,0.04")
    return assemble(pods, rows, groups=own, start=start, trouble=trouble, seed=seed)
