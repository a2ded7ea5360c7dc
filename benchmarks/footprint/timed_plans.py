"""`eks-spot` itself, but for a line in a file as each plan begins and ends. The first argument names the file."""

import runpy
import sys
import time
from pathlib import Path
from typing import Any

from eks_spot import planner


def main() -> None:
    path, advise = Path(sys.argv.pop(1)), planner.advise

    def note() -> None:
        with path.open("a") as file:
            file.write(f"{time.time()}\n")

    def timed(*arguments: Any, **options: Any) -> planner.Advice:
        note()
        try:
            return advise(*arguments, **options)
        finally:
            note()

    planner.advise = timed
    runpy.run_module("eks_spot", run_name="__main__")


if __name__ == "__main__":
    main()
