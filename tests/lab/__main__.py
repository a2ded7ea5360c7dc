"""Starts the lab, deploys the ready stack on it, and leaves it running until Ctrl-C."""

import argparse
import os
import shlex
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.lab.control_plane import KUBERNETES_VERSION
from tests.lab.lab import running_lab
from tests.loopback import OFFLINE, go_offline


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    parser.add_argument("--no-up", action="store_true", help="leave `pulumi up` to you")
    options = parser.parse_args()
    go_offline(os.environ)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="eks-spot-lab-") as name, running_lab(folder := Path(name)) as lab:
        lab.stack.create(kubernetesVersion=KUBERNETES_VERSION, scalerPreset="eager")
        if not options.no_up:
            print("Running pulumi up, which takes a few minutes", flush=True)
            lab.stack.up()
        settings = {**OFFLINE, **lab.stack.environment, "KUBECONFIG": str(lab.plane.kubeconfig)}
        exports = "".join(f"export {key}={shlex.quote(value)}\n" for key, value in settings.items())
        (folder / "env").write_text(f"{exports}cd {shlex.quote(str(lab.stack.project))}\n")
        print(f"For pulumi, kubectl and aws in another shell:  . {folder / 'env'}")
        print(f"The logs are in {lab.processes.folder}. Ctrl-C ends the lab.", flush=True)
        while True:
            time.sleep(1)
            while lab.problems:
                print(lab.problems.pop(0), flush=True)


try:
    main()
except KeyboardInterrupt:
    sys.exit(130)
