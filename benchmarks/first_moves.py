"""Times the sidecar's search for its next move. The sidecar has its cluster in memory, so reading does not count."""

import json
import sys
import time
from pathlib import Path

from eks_spot import planner
from eks_spot.model.settings import Mode, Preset, Settings
from eks_spot.snapshot import read_snapshot


def main(folder: str, preset: str) -> None:
    snapshot, settings = read_snapshot(Path(folder)), Settings.of(Preset(preset), Mode.ON)
    began = time.perf_counter()
    advice = planner.advise(snapshot, settings)
    json.dump({"seconds": time.perf_counter() - began, "found": advice.move is not None}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
