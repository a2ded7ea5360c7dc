"""What the scaler's service accounts may do, and the pause, against the real API server."""

from contextlib import contextmanager
from shlex import split
from threading import Event, Thread

import pytest
import yaml

from eks_spot import manifests
from eks_spot.kube import wire
from eks_spot.kube.api import Api
from eks_spot.kube.pause import is_paused, watch_pause
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable
from eks_spot.model.settings import Mode
from tests.command import eks_spot
from tests.lab.programs import wait_for
from tests.lab.workloads import DEPLOYMENTS, PODS, is_ready, workload

pytestmark = pytest.mark.lab

SIDECAR, STANDALONE = keys.AUTOSCALER, keys.SCALER
HASH = keys.TEMPLATE_HASH_LABEL
NODE = "/api/v1/nodes/only"
PAUSE = f"/api/v1/namespaces/kube-system/configmaps/{keys.PAUSE_CONFIG_MAP}"
READ = {
    "": "nodes pods replicationcontrollers services namespaces resourcequotas persistentvolumeclaims persistentvolumes",
    "apps": "deployments replicasets statefulsets daemonsets",
    "policy": "poddisruptionbudgets",
    "storage.k8s.io": "csinodes volumeattachments",
}
WRITING = ("create", "update", "patch", "delete", "deletecollection")


@pytest.fixture(scope="module")
def plane(plane):
    plane.create("/api/v1/nodes", {"metadata": {"name": "only"}})
    return plane


@pytest.fixture(scope="module")
def pod(plane):
    """The path of a Deployment's pod that no test changes."""
    plane.create(DEPLOYMENTS, deployment("steady"))
    return f"{PODS}/{ready_pods(plane, 'steady', 1)[0]['metadata']['name']}"


@pytest.fixture(scope="module", params=[SIDECAR, STANDALONE])
def acting(request, plane, pod):
    with deployed(plane, request.param, Mode.ON) as account:
        wait_for("the policy to hold", lambda: account.is_confined(pod))
        yield account


class Account:
    def __init__(self, plane, name):
        self.name, self._plane, self._user = name, plane, f"system:serviceaccount:{keys.NAMESPACE}:{name}"
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KUBECONFIG", str(plane.kubeconfig_of(keys.NAMESPACE, name)))
            self.api = Api.from_environment()

    def may(self, verb, resource, group="", **place):
        resource, _, subresource = resource.partition("/")
        asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource, **place}
        review = {"user": self._user, "resourceAttributes": asked}
        answer = self._plane.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": review})
        return answer["status"]["allowed"]

    def writes(self, *resources):
        return {(verb, each) for each in resources for verb in WRITING if self.may(verb, each, namespace="default")}

    def reads_all_that_the_scaler_watches(self):
        pause = {"namespace": keys.NAMESPACE, "name": keys.PAUSE_CONFIG_MAP}
        status = {"namespace": keys.NAMESPACE, "name": keys.AUTOSCALER_STATUS_CONFIG_MAP}
        return all(
            self.may(verb, "configmaps", **pause)
            and self.may(verb, "configmaps", **status)
            and all(self.may(verb, each, group) for group, resources in READ.items() for each in resources.split())
            for verb in ("get", "list", "watch")
        )

    def dry_run(self, method, path, body=None):
        headers = {"Impersonate-User": self._user}
        return self._plane.api.request(method, path, json=body, headers=headers, params={"dryRun": "All"})

    def is_confined(self, pod):
        # A dry run, since the API server takes a moment to load a new policy.
        headers = {"Content-Type": "application/merge-patch+json", "Impersonate-User": self._user}
        patch = {"metadata": {"labels": {"a": "b"}}}
        return "may not" in self._plane.api.patch(pod, json=patch, headers=headers, params={"dryRun": "All"}).text


@contextmanager
def deployed(plane, name, mode):
    if name == SIDECAR:
        objects = manifests.access(manifests.cluster_rules("1.34", mode), mode)
    else:
        objects = manifests.scaler_access(mode, keys.NAMESPACE)
    for each in objects:
        plane.create(collection_of(each), each)
    account = Account(plane, name)
    wait_for("the rights to read", account.reads_all_that_the_scaler_watches)
    try:
        yield account
    finally:
        for each in objects:
            plane.delete(f"{collection_of(each)}/{each['metadata']['name']}")
        wait_for("the rights to go", lambda: not account.may("get", "nodes") and not account.may("patch", "nodes"))


def collection_of(manifest):
    version, namespace = manifest["apiVersion"], manifest["metadata"].get("namespace")
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    plural = f"{manifest['kind'].lower()}s".replace("policys", "policies")
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


def deployment(name):
    return workload(name, "0", "0", replicas=1, nodeName="only")


def bare_pod(plane, name, **spec):
    plane.create(PODS, {"metadata": {"name": name}, "spec": {"containers": [{"name": "main", "image": "app"}], **spec}})
    return f"{PODS}/{name}"


def ready_pods(plane, app, count):
    def listed():
        pods = [pod for pod in plane.items(PODS, labelSelector=f"app={app}") if is_ready(pod)]
        return pods if len(pods) == count else None

    return wait_for(f"{count} ready pods of {app}", listed)


def test_a_standalone_scaler_that_observes_can_change_no_node_or_pod(plane, pod):
    with deployed(plane, STANDALONE, Mode.OBSERVE) as account:
        assert not account.writes("nodes", "nodes/status", "pods", "pods/status", "pods/eviction", "events")
        assert not any(account.may(verb, "configmaps", namespace=keys.NAMESPACE) for verb in WRITING)
        for path in (NODE, pod):
            with pytest.raises(Unavailable, match=r"403 .*cannot patch"):
                account.api.patch(path, {"metadata": {"labels": {"a": "b"}}}, wire.Present)


def test_a_sidecar_that_observes_has_no_patch_and_only_the_writes_that_the_autoscaler_needs(plane, pod):
    with deployed(plane, SIDECAR, Mode.OBSERVE) as account:
        writes = account.writes("nodes", "nodes/status", "pods", "pods/status", "pods/eviction")
        assert writes == {("update", "nodes"), ("create", "pods/eviction")}
        for path in (NODE, pod):
            with pytest.raises(Unavailable, match=r"403 .*cannot patch"):
                account.api.patch(path, {"metadata": {"labels": {"a": "b"}}}, wire.Present)


def test_pause_and_resume_can_be_repeated_and_a_scaler_sees_them(plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    reason, stopping = "Sale: $(50%) off\n\N{SNOWMAN}", Event()
    with deployed(plane, STANDALONE, Mode.OBSERVE) as account:
        watch = watch_pause(account.api, Event())
        Thread(target=watch.run, args=[stopping], daemon=True).start()

        def after(*command, reasons):
            (line,) = eks_spot(*command).splitlines()
            assert is_paused(account.api) is bool(reasons)
            wait_for("the watch", lambda: watch.current and watch.objects() == reasons)
            return line

        try:
            assert after("resume", reasons=[]).startswith("Not paused")
            assert after("pause", reasons=["no reason given"]).startswith("Paused")
            assert after("pause", "--reason", reason, reasons=[reason]).startswith("Already paused")
            assert after("pause", reasons=[reason]) == "Already paused."
            monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig_of(keys.NAMESPACE, STANDALONE)))
            assert "cannot delete" in eks_spot("resume", status=2)
            monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
            assert after("resume", reasons=[]).startswith("Resumed")
        finally:
            stopping.set()
            plane.delete(PAUSE)


def test_a_scaler_that_acts_may_mark_evict_delete_pods_and_report_but_neither_delete_nodes_nor_resume(acting):
    needed = {
        ("patch", "nodes"),
        ("patch", "pods"),
        ("delete", "pods"),
        ("create", "pods/eviction"),
        ("create", "events"),
    }
    autoscalers = {("update", "nodes"), ("patch", "events")} if acting.name == SIDECAR else set()
    others = ("pods/status", "pods/resize", "pods/ephemeralcontainers", "pods/exec", "pods/binding")
    assert acting.writes("nodes", "pods", "pods/eviction", "events", *others) == needed | autoscalers
    pause = {"namespace": keys.NAMESPACE, "name": keys.PAUSE_CONFIG_MAP}
    assert not any(acting.may(verb, "configmaps", **pause) for verb in ("update", "patch", "delete"))


def test_a_pod_can_be_released_from_its_replica_set_and_taken_back(plane, acting):
    plane.create(DEPLOYMENTS, deployment(app := f"of-{acting.name}"))
    metadata = ready_pods(plane, app, 1)[0]["metadata"]
    path, original = f"{PODS}/{metadata['name']}", metadata["labels"][HASH]

    def write(label, annotation):
        patch = {"metadata": {"labels": {HASH: label}, "annotations": {keys.RELEASED: annotation}}}
        return acting.api.patch(path, patch, wire.Object).metadata

    assert HASH not in write(None, original).labels
    ready_pods(plane, app, 2)
    assert "ownerReferences" not in plane.get(path)["metadata"]
    assert keys.RELEASED not in write(original, None).annotations
    assert "ownerReferences" in ready_pods(plane, app, 1)[0]["metadata"]


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"spec": {"activeDeadlineSeconds": 1}}, "change a pod's spec"),
        ({"metadata": {"finalizers": ["example.com/stay"]}}, "change a pod's finalizers, owners"),
        ({"metadata": {"ownerReferences": None}}, "change a pod's finalizers, owners"),
        ({"metadata": {"generateName": "other-"}}, "change a pod's finalizers, owners"),
        ({"metadata": {"labels": {"more": "a"}}}, "change any label"),
        ({"metadata": {"labels": {"app": "other"}}}, "change any label"),
        ({"metadata": {"labels": {"app": None}}}, "change any label"),
        ({"metadata": {"annotations": {"more": "a"}}}, "change any annotation"),
        ({"metadata": {"annotations": {"lab/start-time": "2s"}}}, "change any annotation"),
        ({"metadata": {"annotations": {keys.SCALE_UP_DELAY: "2m"}}}, "change any annotation"),
        ({"metadata": {"annotations": None}}, "change any annotation"),
        ({"metadata": {"labels": {HASH: "other"}}}, f"change {HASH}"),
        ({"metadata": {"labels": {HASH: None}}}, f"change {HASH}"),
        ({"metadata": {"labels": {HASH: None, "app": None}, "annotations": {keys.RELEASED: "a"}}}, "change any label"),
    ],
)
def test_any_other_change_to_a_pod_is_refused(acting, pod, patch, message):
    with pytest.raises(Unavailable, match=f"403 .*the scaler may not {message}"):
        acting.api.patch(pod, patch, wire.Present)


def test_a_pod_of_no_deployment_is_out_of_reach_and_other_users_are_not_confined(plane, acting):
    name, spec = f"bare-{acting.name}", {"containers": [{"name": "main", "image": "app"}]}
    plane.create(PODS, {"metadata": {"name": name}, "spec": spec})
    for change in ({"labels": {HASH: "a"}}, {"annotations": {keys.RELEASED: "a"}}):
        with pytest.raises(Unavailable, match="the scaler may not"):
            acting.api.patch(f"{PODS}/{name}", {"metadata": change}, wire.Present)
    assert plane.patch(f"{PODS}/{name}", {"metadata": {"labels": {"a": "b"}}})["metadata"]["labels"] == {"a": "b"}


def test_a_pending_pod_can_have_its_scale_up_delayed_and_nothing_more(plane, acting):
    path = bare_pod(plane, f"pending-{acting.name}", nodeSelector={"no": "node"})
    delay = {keys.SCALE_UP_DELAY: "2m"}
    assert acting.api.patch(path, {"metadata": {"annotations": delay}}, wire.Present)
    assert plane.get(path)["metadata"]["annotations"] == delay
    for more in ("more", *keys.UNPRUNED):
        with pytest.raises(Unavailable, match="the scaler may not change any annotation"):
            acting.api.patch(path, {"metadata": {"annotations": {**delay, more: "a"}}}, wire.Present)


def test_only_a_pod_that_has_a_node_can_be_deleted_and_any_can_be_evicted(plane, acting):
    placed = bare_pod(plane, f"placed-{acting.name}", nodeName="only")
    pending = bare_pod(plane, name := f"unplaced-{acting.name}", nodeSelector={"no": "node"})
    wait_for("the policy", lambda: "may not delete a pod that has no node" in acting.dry_run("DELETE", pending).text)
    assert acting.dry_run("DELETE", placed).is_success
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    assert acting.dry_run("POST", f"{pending}/eviction", eviction).is_success


@pytest.mark.parametrize("policy", ["pod-updates", "pod-deletes"])
def test_the_policys_expressions_pass_the_type_check(plane, acting, policy):
    path = f"/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/{acting.name}-{policy}"
    wait_for("the type check", lambda: "typeChecking" in plane.get(path)["status"])
    assert plane.get(path)["status"]["typeChecking"] == {}


@pytest.mark.parametrize("options", ["--kubernetes-version 1.36 --flags v=08", "--standalone"])
def test_the_server_takes_the_printed_manifests_as_they_are(plane, options):
    role = "--irsa-role-arn arn:aws:iam::123456789012:role/scaler"
    text = eks_spot(*split(f"manifests --cluster prod --mode on --image scaler:1 {role} {options}"))
    _, *documents = text.split("\n---\n")
    applying = {"dryRun": "All", "fieldValidation": "Strict", "fieldManager": "kubectl", "force": "true"}
    assert len(documents) > 10
    for document in documents:
        path = f"{plane.collection_of(manifest := yaml.safe_load(document))}/{manifest['metadata']['name']}"
        headers = {"Content-Type": "application/apply-patch+yaml"}
        reply = plane.api.patch(path, content=document + "\n", params=applying, headers=headers)
        assert reply.is_success, reply.text
        assert "Warning" not in reply.headers
