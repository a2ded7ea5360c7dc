"""Karpenter listens on every interface and has no flag against it, so the race gets a network of its own."""

import json
import os
import shutil
import subprocess
import sys

_WITH_LOOPBACK = ("sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def isolate() -> None:
    """Unless only loopback has an address, starts this command anew in a network namespace, and does not return."""
    if missing := [name for name in ("ip", "unshare") if not shutil.which(name)]:
        raise FileNotFoundError(f"{missing[0]} is missing; install iproute2 and util-linux")
    interfaces = json.loads(subprocess.run(["ip", "-json", "address"], stdout=subprocess.PIPE, check=True).stdout)
    if [each["ifname"] for each in interfaces if each.get("addr_info")] == ["lo"]:
        return
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else []), *_WITH_LOOPBACK]
    if refusal := subprocess.run([*unshare, "true"], capture_output=True, text=True, check=False).stderr.strip():
        raise PermissionError(f"{refusal}; Karpenter listens on every interface, so run this where only loopback is up")
    os.execvp("unshare", [*unshare, sys.executable, *sys.orig_argv[1:]])
