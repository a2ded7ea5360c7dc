"""The doctor against the real API server: its lists and field selectors, and its access reviews of real RBAC."""

import pytest

from eks_spot.doctor import diagnose, live_evidence
from eks_spot.kube.api import Api
from eks_spot.model import keys
from tests.doctor.served import Served
from tests.doctor.world import built_by_us
from tests.lab.programs import wait_for

pytestmark = pytest.mark.lab

KINDS = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Deployment", "Lease")
RIGHTS = "missing-kubernetes-rights"


def test_what_the_components_grant_is_enough_and_a_right_that_is_taken_away_is_named(plane, monkeypatch, request):
    world, aws = built_by_us(), Served()
    request.addfinalizer(aws.stop)
    monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
    del world.find("Lease", keys.SCALER_LEASE)["spec"]
    for each in world.objects:
        if each["kind"] in (*KINDS, "ConfigMap") and "apiVersion" in each:
            plane.add(each)

    def diagnosis(kubeconfig=plane.kubeconfig):
        monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
        return diagnose(live_evidence(aws.connection(world, Api.from_environment())))

    granted = wait_for("the rights", lambda: RIGHTS in (found := diagnosis()).passed and found, 30)
    assert {"priorities-missing", "priorities-malformed", "unmatched-group"} <= set(granted.passed)

    path = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{keys.AUTOSCALER}"
    plane.patch(path, {"rules": [each for each in plane.get(path)["rules"] if "jobs" not in each["resources"]]})
    (finding,) = wait_for("the loss", lambda: [each for each in diagnosis().findings if each.mistake.id == RIGHTS], 30)
    assert finding.fault.problem == "runs an autoscaler that may not list jobs.batch, watch jobs.batch"

    confined = diagnosis(plane.kubeconfig_of(keys.NAMESPACE, keys.AUTOSCALER))
    assert "cannot create resource" in next(each.reason for each in confined.unchecked if each.rule == RIGHTS)
    assert "priorities-malformed" in confined.passed
