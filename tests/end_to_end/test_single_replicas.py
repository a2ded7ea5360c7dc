"""A single replica gets its successor first, on the real ReplicaSet, EndpointSlice and disruption controllers."""

import pytest

from eks_spot import manifests
from eks_spot.model import keys
from eks_spot.model.settings import Mode
from tests.builders import BIG, files, node
from tests.command import eks_spot, eks_spot_json
from tests.end_to_end.moves import (
    BUDGETS,
    DEPLOYMENTS,
    HASH,
    PODS,
    START_TIME,
    App,
    History,
    budget,
    events_on,
    in_shop,
    is_owned,
    is_released,
    marked_nodes,
    name_of,
    staying,
    version,
    was_evicted,
)
from tests.lab.light.lab import STATE
from tests.lab.programs import terminate
from tests.lab.workloads import controller_of, is_ready

pytestmark = pytest.mark.lab

SLICES = "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices"
LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{keys.NAMESPACE}/leases/{keys.SCALER_LEASE}"


def of_app(pods, app):
    return [each for each in pods.values() if each["metadata"]["labels"]["app"] == app]


def serving(slices):
    endpoints = (each for item in slices for each in item["endpoints"] or ())
    return [each["targetRef"]["name"] for each in endpoints if each["conditions"]["ready"]]


def test_r04_pods_that_take_a_minute_to_start_keep_serving_and_what_cannot_be_doubled_stays(light_lab, tmp_path):
    api, cart, web = App("api", start_time="60s"), App("cart", start_time="60s"), App("web", 2, start_time="60s")
    recreated = App("recreated", strategy="Recreate")
    writer = App("writer", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    volume = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-1"},
    }
    lab = light_lab(
        files(
            node("a", BIG, [*api.pods, *cart.pods, *web.pods]),
            staying("b", BIG),
            node("c", BIG, recreated.pods),
            node("d", BIG, writer.pods),
            objects=[
                *(each for app in (api, cart, web, recreated, writer) for each in app.objects),
                in_shop("Service", "api", selector={"app": "api"}, ports=[{"port": 80}]),
                budget("api", minAvailable=1),
                # This kind is counted from the pods' owners, and a released pod has none.
                budget("cart", maxUnavailable=1),
                in_shop("PersistentVolumeClaim", "data", volumeName="disk", **disk),
                {"kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": volume},
            ],
        )
    )
    lab.wait_for("an endpoint", lambda: serving(lab.plane.items(SLICES)))
    pods, slices, dear = History(lab, PODS), History(lab, SLICES), lab.nodes()["a"]
    lab.start_autoscaler()
    lab.start_scaler()
    lab.wait_for("the node to go", lambda: "a" not in lab.nodes(), 240)
    lab.wait_for("the move to end", lambda: not lab.move() and not marked_nodes(lab))

    states = pods.states()
    assert lab.went_dark() == []
    assert all(serving(state.values()) for state in slices.states())
    for app in ("api", "cart"):
        (successor,) = of_app(states[-1], app)
        assert is_ready(successor)
        assert is_owned(successor)
        old = pods.of(f"{app}-1")
        assert is_released(old[-1])
        assert not controller_of(old[-1])
        evicted_at = version(next(filter(was_evicted, old)))
        assert version(next(filter(is_ready, pods.of(name_of(successor))))) < evicted_at
        assert max(len(of_app(state, app)) for state in states) == 2
    assert serving(lab.plane.items(SLICES)) == [name_of(each) for each in of_app(states[-1], "api")]

    for app in ("recreated", "writer"):
        assert {name_of(each) for state in states for each in of_app(state, app)} == {f"{app}-1"}
    assert sorted(lab.nodes()) == ["b", "c", "d"]
    kept = eks_spot_json("plan", tmp_path / "snapshot", "--preset", "eager")["kept"]
    assert sorted(each["node"] for each in kept if each["reason"] == "single-replica") == ["c", "d"]
    assert not lab.cloud.added_by.total()

    for moved in (dear, *(states[0][name] for name in ("api-1", "cart-1", "web-1", "web-2"))):
        (message,) = events_on(lab, moved, "Consolidating")
        assert "replacing a with the room on other nodes saves $0.1600 an hour" in message


class Surges:
    """`api` and `cart` are alone on a dear node, and their successors do not start, so a move stays in mid-surge."""

    def __init__(self, light_lab):
        api, cart = App("api", start_time="1h"), App("cart", start_time="1h")
        nodes = [node("dear", BIG, [*api.pods, *cart.pods]), staying("b", BIG), staying("c", BIG)]
        self.lab = light_lab(files(*nodes, objects=[*api.objects, *cart.objects, budget("cart", minAvailable=1)]))
        self.pods = History(self.lab, PODS)

    def start_scaler(self, *flags, **options):
        return self.lab.start_scaler("--set", "backoff_seconds=1", *flags, **options)

    def wait_for_successors(self, *apps):
        def placed():
            found = [self.lab.pods(f"app={app}") for app in apps]
            live = [[each for each in pods if "deletionTimestamp" not in each["metadata"]] for pods in found]
            new = [each for pods in live for each in pods if not is_released(each) and each["spec"].get("nodeName")]
            return (
                all(len(pods) == 2 and any(map(is_released, pods)) for pods in live) and len(new) == len(apps) and new
            )

        return self.lab.wait_for("the successors to get nodes", placed)

    def assert_given_back(self, successors):
        """Holds even if another move has begun since."""
        paths = [f"{PODS}/{name_of(each)}" for each in successors]
        self.lab.wait_for("the successors to go", lambda: not any(map(self.lab.plane.get, paths)))
        for successor in successors:
            old = self.pods.of(f"{successor['metadata']['labels']['app']}-1")
            back = next(each for each in old if version(each) > version(successor) and _is_back(each))
            assert back["metadata"]["labels"][keys.TEMPLATE_HASH_LABEL] == HASH
            assert controller_of(back)["uid"] == controller_of(old[0])["uid"]
            assert all(map(is_ready, old))


def _is_back(pod):
    return is_owned(pod) and not is_released(pod)


def test_a_surge_is_undone_by_a_pause_a_crash_a_shutdown_a_rollout_and_a_deletion(light_lab, monkeypatch):
    surges = Surges(light_lab)
    lab = surges.lab
    monkeypatch.setenv("KUBECONFIG", str(lab.plane.kubeconfig))
    for manifest in manifests.scaler_access(Mode.ON, keys.NAMESPACE):
        lab.plane.add(manifest)

    first = surges.start_scaler()
    successors = surges.wait_for_successors("api", "cart")
    assert keys.DRAINING_TAINT in [each["key"] for each in lab.nodes()["dear"]["spec"]["taints"]]
    eks_spot("pause", "--reason", "A sale")
    surges.assert_given_back(successors)
    lab.wait_for("the scaler to rest", lambda: "paused (A sale)" in first.log() and not marked_nodes(lab))
    assert events_on(lab, lab.nodes()["dear"], "MoveUndone") == ["the scaler was paused"]
    # The new reason shows a later tick, in which it could have started again.
    eks_spot("pause", "--reason", "A longer sale")
    lab.wait_for("the new reason", lambda: "paused (A longer sale)" in first.log())
    assert (lab.move(), first.log().count("Starting a move")) == (None, 1)
    eks_spot("resume")

    successors = surges.wait_for_successors("api", "cart")
    first.process.kill()
    first.process.wait()
    lab.plane.delete(STATE)
    lab.plane.delete(LEASE)  # only to spare the wait for it to run out
    second = surges.start_scaler()
    surges.assert_given_back(successors)
    assert "Gave shop/api-1 back to its ReplicaSet" in second.log()
    terminate(second.process)

    standalone = surges.start_scaler("--standalone", account=keys.SCALER)
    successors = surges.wait_for_successors("api", "cart")
    standalone.process.terminate()
    assert standalone.process.wait(60) == 0
    assert not any(map(is_released, lab.pods()))
    lab.wait_for("Kubernetes to lift its own taint", lambda: not marked_nodes(lab))
    surges.assert_given_back(successors)
    assert "the scaler was stopped" in events_on(lab, lab.nodes()["dear"], "MoveUndone")

    last = surges.start_scaler()
    surges.wait_for_successors("api", "cart")
    lab.plane.patch(f"{DEPLOYMENTS}/api", {"spec": {"template": {"metadata": {"annotations": {START_TIME: "2h"}}}}})
    # Its new pod is held, or the rollout could begin and end between two ticks.
    lab.wait_for("the scaler to see the rollout", lambda: "is in a rollout" in last.log())
    (new,) = lab.wait_for(
        "its new pod",
        lambda: [each for each in lab.pods("app=api") if each["metadata"]["annotations"].get(START_TIME) == "2h"],
    )
    lab.plane.patch(f"{PODS}/{name_of(new)}", {"metadata": {"annotations": {START_TIME: "0s"}}})
    lab.wait_for("the rollout", lambda: [is_ready(each) and is_owned(each) for each in lab.pods("app=api")] == [True])
    assert not lab.plane.get(f"{PODS}/api-1")
    assert "shop/api" not in lab.went_dark()

    surges.wait_for_successors("cart")
    lab.plane.delete(f"{DEPLOYMENTS}/cart")
    lab.wait_for("the budget to refuse", lambda: "kubectl delete -n shop pod cart-1" in last.log())
    lab.plane.delete(f"{BUDGETS}/cart-budget")
    lab.wait_for("the deleted Deployment's pods to go", lambda: not lab.pods("app=cart"))
    assert not any(map(is_released, lab.pods()))
