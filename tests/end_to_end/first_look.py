"""The commands that only read, run against the whole lab."""

from tempfile import TemporaryDirectory
from typing import NamedTuple

import pytest

from tests.command import eks_spot, eks_spot_json


class Look(NamedTuple):
    plan: dict
    status: dict
    findings: set
    """The doctor's rules."""


def first_look(lab):
    """The kubeconfig does not name the cluster, so that is told by its groups' tags."""
    with pytest.MonkeyPatch.context() as patch, TemporaryDirectory() as folder:
        patch.setenv("KUBECONFIG", str(lab.plane.kubeconfig))
        patch.setenv("AWS_ENDPOINT_URL", lab.cloud.url)
        eks_spot("snapshot", folder)
        live, saved = (eks_spot_json("doctor", *source, status=None) for source in ([], [folder]))
        assert saved["findings"] == live["findings"]
        findings = {each["rule"] for each in live["findings"]}
        findings.discard("autoscaler-version")  # the lab's API server is older than its EKS says
        return Look(eks_spot_json("plan", "--preset", "eager"), eks_spot_json("status", folder), findings)
