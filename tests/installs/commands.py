"""Children that see nothing of the checkout or its environment."""

import os
import subprocess
import sys
from pathlib import Path

from tests.loopback import go_offline


def environment(*, online=False, **more):
    """Only an installer is online."""
    own = str(Path(sys.prefix, "bin"))
    result = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    result["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if each != own)
    if not online:
        go_offline(result)
    return result | more


def run(*command, cwd, **options):
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env=environment(**options),
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout
