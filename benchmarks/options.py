"""The options that several benchmarks take."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.samples import SAMPLES


def parse_with_scenarios(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options of a command that runs scenarios in labs. `scenarios` comes back as folders."""
    option = parser.add_argument
    option("scenarios", nargs="*", metavar="SCENARIO", help="a scenario's name or a snapshot's folder; by default, all")
    option("--jobs", type=positive, default=2, help="how many labs run side by side (2)")
    option("--minutes", type=positive, default=60, help="when to give up on a run (60)")
    option("--logs", type=Path, default=Path(tempfile.gettempdir()), help="where to make the folder of logs")
    options = parser.parse_args()
    samples = os.environ.get(SAMPLES)
    known = {each.parent.name: each.parent for each in sorted(Path(samples or "").glob("scenarios/*/snapshot.json*"))}
    remedy = f"use one of {', '.join(known)}" if known else f"set {SAMPLES} to a folder that holds scenarios/"
    folders = (known.get(name, Path(name)).resolve() for name in options.scenarios or known)
    options.scenarios = list(dict.fromkeys(folders))
    if not options.scenarios:
        parser.error(f"there is no scenario; {remedy}")
    for folder in options.scenarios:
        if not any(folder.glob("snapshot.json*")):
            parser.error(f"{folder.name!r} is no scenario and no snapshot's folder; {remedy}")
        if sum(each.name == folder.name for each in options.scenarios) > 1:
            parser.error(f"two folders are named {folder.name!r}; rename one")
    return options


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"is {text!r}; give a whole number above 0")
    return int(text)
