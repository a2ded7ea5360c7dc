"""The sample scenarios, with the lower bounds that their README gives."""

from pathlib import Path
from typing import NamedTuple

SAMPLES = "EKS_SPOT_SAMPLES"
_COLUMNS = ("Scenario", "Lower bound")


class Sample(NamedTuple):
    folder: Path
    bound: float


def read_samples(root: Path) -> list[Sample]:
    readme, header, found = root / "scenarios" / "README.md", list[str](), []
    for line in readme.read_text(encoding="utf-8").splitlines():
        cells = [cell.strip(" *`") for cell in line.strip().strip("|").split("|")]
        if not line.startswith("|") or set(_COLUMNS) <= set(cells):
            header = cells if line.startswith("|") else []
        elif header:
            name, bound = (cells[header.index(column)] for column in _COLUMNS)
            if (folder := readme.parent / name).is_dir():
                found.append(Sample(folder, float(bound)))
    if not found:
        raise ValueError(f"{readme} has no table of scenarios with the columns {', '.join(_COLUMNS)}")
    return found
