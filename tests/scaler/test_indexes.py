"""Each index and shortcut gives the answer that the long way round would."""

from collections import Counter
from random import Random

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Node
from eks_spot.model.pods import Pod, PodClass, PodRules, PodSelector, Spread, Term
from eks_spot.model.resources import GIB, Resources
from eks_spot.model.selectors import Toleration, selecting, selects
from eks_spot.model.workloads import Budget
from eks_spot.scheduling.gates import CORDON
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import Hop, follow
from eks_spot.scheduling.rivals import Rivals
from eks_spot.scheduling.steering import rehearse, to_avoid
from tests.scaler.tangles import NAMESPACES, route_off, selector, tangle


def is_selected(pod, term):
    by_labels = term.namespace_selector is not None and selects(term.namespace_selector, {"team": pod.namespace})
    return (pod.namespace in term.namespaces or by_labels) and selects(term.selector, pod.labels)


def assert_counted(layout, cluster, every_pod):
    """Against the cluster as it should now be: by a plain count, and by a layout that has seen no change."""
    census, fresh = layout.census, Layout(cluster)
    terms = {term for pod in every_pod for rules in (pod.required, pod.preferred) for term in rules.terms()}

    def by(key, pods):
        labels = [fresh.hosts[pod.node].labels for pod in pods]
        return Counter(each[key] for each in labels if key in each)

    for term in terms:
        selected = [pod for pod in cluster.pods if is_selected(pod, term)]
        assert census.selected_by(term) == by(term.key, selected)
        assert census.staying(term) == by(term.key, [pod for pod in selected if not pod.terminating])
    for term, holders in census.required.repels.items():
        held = [pod for pod in cluster.pods for each in pod.required.repels if each == term]
        assert holders.counts == by(term.key, held)
    for pod in cluster.pods:
        assert census.terms_on(pod) == {term for term in terms if is_selected(pod, term)}
        replicas = cluster.replicas_of(pod.owner)
        assert census.replicas[pod.owner] == Counter(each.node for each in replicas)
        assert census.replicas_by(pod.owner, keys.ARCH_LABEL).counts == by(keys.ARCH_LABEL, replicas)
        allowed = sorted(name for name in fresh.hosts if fresh.allows(pod, name))
        assert sorted(name for name in layout.hosts if layout.allows(pod, name)) == allowed
        assert sorted(layout.topology.nodes_within(layout.topology.allowance(pod))) == allowed


def test_counts_follow_moves_cordons_removals_and_trials_that_are_taken_back():
    for random in map(Random, range(60)):
        start = tangle(random)
        layout, (closed, gone, *others) = Layout(start), start.nodes
        if random.random() < 0.5:
            assert_counted(layout, start, start.pods)
        with layout.trial():
            layout.cordon(closed.name)
            pods = [replace(pod, node=random.choice([pod.node, random.choice(others).name])) for pod in start.pods]
            for old, new in zip(start.pods, pods, strict=True):
                layout.count(old, old.node, -1)
                layout.place(new, new.node)
            nodes = [replace(closed, taints=closed.taints + CORDON), gone, *others]
            assert_counted(layout, Cluster(nodes, pods, namespaces=start.namespaces), start.pods)
        assert_counted(layout, start, start.pods)
        layout.remove(gone.name)
        left = [pod for pod in start.pods if pod.node != gone.name]
        assert_counted(layout, Cluster([closed, *others], left, namespaces=start.namespaces), start.pods)


def test_an_allowance_stays_as_it_was_worked_out():
    apart = PodRules(repels=(Term((), keys.HOSTNAME_LABEL, frozenset(["shop"])),))
    pod = Pod(namespace="shop", name="web", uid="web", pod_class=PodClass(Resources()), required=apart)
    layout = Layout(Cluster([Node(name="a", allocatable=Resources())], [pod]))
    before = layout.topology.allowance(pod)
    layout.place(pod, "a")
    assert (before.covers(layout.hosts["a"].labels), layout.allows(pod, "a")) == (True, False)


def test_a_pods_budgets_are_those_that_select_it_in_their_order():
    for random in map(Random, range(30)):
        selectors = [PodSelector(selector(random, "a"), random.choice(NAMESPACES)) for _ in range(12)]
        budgets = [Budget(key=str(number), pods=each, allowed=1) for number, each in enumerate(selectors)]
        cluster = Cluster(pods=tangle(random).pods, budgets=budgets)
        for pod in cluster.pods:
            assert list(cluster.budgets_of(pod)) == [budget for budget in budgets if budget.pods.selects(pod)]


def drains(count):
    for random in map(Random, range(count)):
        cluster = tangle(random)
        layout, names = Layout(cluster), [node.name for node in cluster.nodes]
        pods = [pod for name in names[:2] for pod in cluster.pods_to_rehome(name)]
        movers = [Mover.of(layout, pod, pod, surges=random.random() < 0.2) for pod in pods]
        for name in names[:2]:
            layout.cordon(name)
        yield layout, [Hop(*hop) for hop in route_off(random, layout, movers, names[2:])], names[2:]


def test_steering_is_called_decisive_only_where_every_scoring_follows_it():
    outcomes = Counter()
    for layout, route, names in drains(500):
        rivals = Rivals(layout, names, names)
        for mover, node in route:
            outcomes[rivals.cannot_win(mover, node), set(rivals.winners(mover, node).values()) == {node}] += 1
            mover.move(layout, node)
    assert outcomes.keys() == {(True, True), (False, True), (False, False)}


def test_a_stray_that_takes_a_later_pods_room_has_the_route_mended():
    nodes = [Node(name=name, allocatable=Resources(1000, GIB, pods=9), labels={"at": name}) for name in "abc"]
    anywhere = (Toleration(operator="Exists", effect="PreferNoSchedule"),)
    plain = Pod(namespace="shop", name="web", uid="web", pod_class=PodClass(Resources(600, pods=1)), node="a")
    stray = replace(
        plain, pod_class=replace(plain.pod_class, tolerations=anywhere), preferred_nodes=((1, selecting({"at": "c"})),)
    )
    layout = Layout(Cluster(nodes, [stray, plain]))
    route = [Hop(Mover.of(layout, pod, pod), name) for pod, name in [(stray, "b"), (plain, "c")]]
    landed = rehearse(layout, route, ["b", "c"]).landed
    assert ([hop.node for hop in landed], follow(layout, landed)[1]) == (["c", "b"], [])


def test_the_nodes_to_avoid_are_those_that_could_take_any_of_the_pods():
    for layout, route, names in drains(100):
        able = {name for name in names for mover, _ in route if layout.hosts[name].takes(mover.pod.pod_class)}
        assert set(to_avoid(layout, route, names)) == (able if len(able) > 1 else set())


def test_a_rival_that_draws_level_despite_its_taint_is_seen_and_a_ghost_ignores_it():
    soft = PodRules(spreads=(Spread(term=Term(selecting({"app": "web"}), "rack", frozenset(["shop"])), max_skew=1),))
    web = Pod(namespace="shop", name="web", uid="web", pod_class=PodClass(Resources(pods=1)), labels={"app": "web"})
    whole = Resources(1000, GIB, pods=9)
    nodes = [Node(name=name, allocatable=whole, labels={"rack": name}) for name in ("old", "empty", "full")]
    for ghost, landing in [(False, "empty"), (True, "full")]:
        pod = replace(web, node="old", preferred=soft, ghost=ghost)
        layout = Layout(Cluster(nodes, [pod, replace(web, node="full", pod_class=PodClass(whole._replace(pods=1)))]))
        (hop,) = rehearse(layout, [Hop(Mover.of(layout, pod, pod), "full")], ["empty", "full"]).landed
        assert hop.node == landing


def test_a_mover_that_is_held_to_zones_lands_in_no_other():
    nodes = [Node(name=zone, allocatable=Resources(), labels={keys.ZONE_LABEL: zone}) for zone in "abc"]
    pod = Pod(namespace="shop", name="web", uid="web", pod_class=PodClass(Resources()), node="a")
    layout = Layout(Cluster(nodes, [pod]))
    free, held = (Mover.of(layout, pod, pod, zones=zones) for zones in (None, frozenset("c")))
    assert [[mover.may_land(layout, name) for name in "bc"] for mover in (free, held)] == [[True, True], [False, True]]
    assert free.likeness != held.likeness
