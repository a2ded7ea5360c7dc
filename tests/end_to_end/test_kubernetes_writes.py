"""The scaler's writes, against the real API server."""

from unittest.mock import Mock

import pytest

from eks_spot.controller.actions import Evict, Restore, Terminate
from eks_spot.hand_back import hand_back
from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound, TryLater
from eks_spot.kube.lease import Lease
from eks_spot.kube.nodes import get_node, mark_node
from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.kube.pause import pause, resume
from eks_spot.kube.pod_calls import list_pods, release_pod
from eks_spot.kube.priorities import Priorities, read_priorities
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.state_store import StateStore
from eks_spot.model import keys
from eks_spot.model.cluster import Mark
from eks_spot.model.errors import Conflict
from eks_spot.model.groups import Instance
from eks_spot.model.state import NewerState, State
from eks_spot.writes import carry_out
from tests.lab.programs import wait_for
from tests.lab.workloads import DEPLOYMENTS, PODS, controller_of, workload

pytestmark = pytest.mark.lab

BOTH, NEITHER = frozenset([Mark.HELD, Mark.CORDONED]), frozenset()
REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"
STATE = f"/api/v1/namespaces/kube-system/configmaps/{keys.STATE_CONFIG_MAP}"


@pytest.fixture
def api(plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    return Api.from_environment()


def add_node(plane, api, name, annotations=None, **spec):
    body = {
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"providerID": f"aws:///a/i-{name}", **spec},
    }
    plane.create("/api/v1/nodes", body)
    wait_for(
        "the node",
        lambda: (node := get_node(api, name)).ready and all("not-ready" not in each.key for each in node.taints),
    )


def add_pod(plane, api, name, node):
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "app"}]}
    created = plane.create(PODS, {"metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
    wait_for("the pod", lambda: all(pod.ready for pod in list_pods(api, node)))
    return created["metadata"]["uid"]


def mark(api, name, marks):
    """The node controller writes too; the tick would ask again."""

    def attempt():
        try:
            return mark_node(api, name, marks) or True
        except Conflict:
            return False

    wait_for("the marks", attempt)
    return get_node(api, name)


def test_marks_come_and_go_without_touching_other_taints(plane, api):
    add_node(plane, api, "plain", taints=[{"key": "team", "value": "a", "effect": "NoSchedule"}])
    marked = mark(api, "plain", BOTH)
    assert (marked.marks, marked.cordoned, marked.opt_out) == (BOTH, True, "")
    assert {"team", keys.DRAINING_TAINT} <= {taint.key for taint in marked.taints}
    assert not mark(api, "plain", NEITHER).cordoned
    wait_for("only the user's taint", lambda: [taint.key for taint in get_node(api, "plain").taints] == ["team"])
    assert not plane.get("/api/v1/nodes/plain")["metadata"].get("annotations", {}).keys() & {
        keys.MARKS,
        keys.SCALE_DOWN_DISABLED,
    }


def test_a_users_own_cordon_and_annotation_are_never_taken_over(plane, api):
    add_node(plane, api, "theirs", {keys.SCALE_DOWN_DISABLED: "true"}, unschedulable=True)
    assert mark(api, "theirs", BOTH).marks == NEITHER
    released = mark(api, "theirs", NEITHER)
    assert released.cordoned
    assert released.opt_out


def test_a_pod_is_evicted_only_from_a_cordoned_node_with_no_surprise_on_it_and_within_its_budget(plane, api):
    add_node(plane, api, "draining")
    uid = add_pod(plane, api, "web", "draining")

    def evicted(*seen):
        carry_out(Evict("default/web", uid, "draining", frozenset(seen)), api, None, None)
        return not any(pod.uid == uid and not pod.terminating for pod in list_pods(api, "draining"))

    assert not evicted(uid)
    mark(api, "draining", BOTH)
    latecomer = add_pod(plane, api, "job", "draining")
    assert not evicted(uid)
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    plane.create(
        budgets, {"metadata": {"name": "web"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}}
    )
    with pytest.raises(TryLater, match="disruption budget"):
        evicted(uid, latecomer)
    plane.delete(f"{budgets}/web")
    pause(api, "")
    assert not evicted(uid, latecomer)
    resume(api)
    assert evicted(uid, latecomer)


def test_an_instance_is_terminated_only_once_its_node_is_cordoned_and_empty(plane, api):
    add_node(plane, api, "ending")
    groups = Mock(**{"group.return_value.instances": [Instance("i-ending", "m5.large", "a")]})

    def terminations():
        carry_out(Terminate("g", "i-ending", "ending"), api, groups, None)
        return groups.terminate.call_count

    carry_out(Terminate("g", "i-ending", node=None), api, groups, None)  # it joined after the tick looked
    assert terminations() == 0
    mark(api, "ending", BOTH)
    add_pod(plane, api, "straggler", "ending")
    assert terminations() == 0
    plane.delete(f"{PODS}/straggler")
    wait_for("the pod to go", lambda: not list_pods(api, "ending"))
    assert terminations() == 1


def add_released_pod(plane, api, app, node):
    plane.create(DEPLOYMENTS, workload(app, "100m", "64Mi", 1, nodeName=node))
    (pod,) = wait_for(
        "the pod", lambda: [each for each in list_pods(api, node) if each.labels["app"] == app and each.ready]
    )
    release_pod(api, pod)
    wait_for("its ReplicaSet to let go", lambda: not controller_of(plane.get(f"{PODS}/{pod.name}")))
    return pod


def test_a_pod_is_not_given_back_to_a_replica_set_that_is_going_or_has_gone(plane, api):
    add_node(plane, api, "surging")
    pod = add_released_pod(plane, api, "deleted", "surging")
    deployment, replica_set = f"{DEPLOYMENTS}/deleted", f"{REPLICA_SETS}/{pod.owner.name}"
    # What a tick asks for that has seen the Deployment go, but not yet its ReplicaSet.
    restore = Restore(pod.key, pod.uid)

    plane.patch(deployment, {"metadata": {"finalizers": ["example.com/slow"]}})
    plane.delete(deployment)
    with pytest.raises(TryLater, match="is being deleted"):
        carry_out(restore, api, None, None)
    plane.patch(deployment, {"metadata": {"finalizers": None}})
    wait_for("its ReplicaSet to go", lambda: not plane.get(replica_set))
    carry_out(restore, api, None, None)
    wait_for("its pods to go", lambda: not list_pods(api, "surging"))


def test_a_scaler_that_leaves_finds_released_pods_on_a_node_that_it_has_already_opened(plane, api):
    add_node(plane, api, "opened")
    kept, orphan = (add_released_pod(plane, api, app, "opened") for app in ("kept", "orphan"))
    plane.delete(f"{DEPLOYMENTS}/orphan")
    wait_for("its ReplicaSet to go", lambda: not plane.get(f"{REPLICA_SETS}/{orphan.owner.name}"))

    hand_back(api, PriorityMap(api, creates=False), [], Mock(side_effect=[True, False]))
    assert not any(each.released and not each.terminating for each in list_pods(api, "opened"))
    wait_for("one pod to be left", lambda: [each.owner for each in list_pods(api, "opened")] == [kept.owner])


def test_of_two_writers_of_the_state_the_later_is_refused(plane, api):
    first, second = StateStore(api), StateStore(api)
    for number in (1, 2):  # creating it, then changing it
        assert first.load() == second.load()
        first.save(State(last_move_ended_at=number))
        with pytest.raises(Conflict):
            second.save(State())
    plane.delete(STATE)
    first.save(State(last_move_ended_at=3))
    assert second.load().last_move_ended_at == 3
    plane.patch(STATE, {"data": {"state": "{"}})
    assert second.load() == State()
    plane.patch(STATE, {"data": {"state": '{"version": 2}'}})
    with pytest.raises(NewerState):
        second.load()


def test_the_lease_never_has_two_holders(api):
    clock = Mock(return_value=0)
    first, second = Lease(api, "first", clock), Lease(api, "second", clock)

    def holders(at, *renewing):
        clock.return_value = at
        for lease in renewing:
            lease.renew()
        return first.held, second.held

    assert holders(0, first, second) == (True, False)
    assert holders(20, second) == (False, False)
    assert holders(31, second, first) == (False, True)
    second.release()
    assert holders(32, first) == (True, False)


def test_the_users_priorities_are_kept_followed_and_put_back(plane, api):
    collection, priority_map = "/api/v1/namespaces/default/configmaps", PriorityMap(api, "default", creates=False)
    path, theirs = f"{collection}/{keys.PRIORITY_CONFIG_MAP}", "# ours\r\n10: ['.*']  \n"

    def stored():
        return read_priorities(api.get(path, wire.ConfigMap))

    assert not priority_map.hand_back()
    with pytest.raises(NotFound):
        priority_map.publish("never")
    plane.create(collection, {"metadata": {"name": keys.PRIORITY_CONFIG_MAP}, "data": {"priorities": theirs}})
    priority_map.publish("first")
    priority_map.publish("second")
    assert stored() == Priorities("second", tiers=theirs)
    plane.patch(path, {"data": {"priorities": "# a note\n" + plane.get(path)["data"]["priorities"]}})
    priority_map.publish("second")
    assert priority_map.hand_back()
    assert plane.get(path)["data"] == {"priorities": theirs}

    # What they apply while the scaler runs wins, even if it has had no time to see it.
    priority_map.publish("third")
    plane.patch(path, {"data": {"priorities": "newer"}})
    priority_map.hand_back()
    assert stored() == Priorities("newer", tiers="newer")

    plane.patch(path, {"metadata": {"annotations": {keys.DECLARED_TIERS: "declared"}}})
    priority_map.publish("fourth")
    assert not priority_map.hand_back()
    assert stored() == Priorities("fourth", tiers="declared")


def test_odd_objects_that_the_server_lets_in_are_read_like_any_other(plane, api):
    """One that could not be read would keep its kind out of sync, and the scaler idle."""
    plane.create("/api/v1/namespaces", {"metadata": {"name": "odd"}})
    vast = {"name": "main", "image": "app", "resources": {"limits": {"memory": "1e999"}, "requests": {"memory": "1"}}}
    template = {"metadata": {"labels": {"app": "odd"}}, "spec": {"containers": [vast]}}
    odd = [
        ("LimitRange", {}),
        ("LimitRange", {"limits": [{"type": "Container", "min": {"cpu": "-1"}}]}),
        ("ResourceQuota", {"hard": {"requests.storage": "1e999"}}),
        ("Deployment", {"replicas": 0, "selector": {"matchLabels": {"app": "odd"}}, "template": template}),
        ("PodDisruptionBudget", {}),
    ]
    for kind, spec in odd:
        prefix, _, plural = KINDS[kind].path.rpartition("/")
        plane.create(f"{prefix}/namespaces/odd/{plural}", {"metadata": {"generateName": "odd-"}, "spec": spec})
    listed = ((kind, items) for kind in KINDS.values() for items, _ in api.pages(kind.path, kind.wire_type))
    cluster = cluster_of(kind.read(item) for kind, items in listed for item in items)
    assert "odd" in [each.id.namespace for each in cluster.deployments]
