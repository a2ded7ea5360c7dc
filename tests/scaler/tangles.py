"""Seeded clusters that are thick with rules between pods, and random routes through them."""

from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Namespace, Node
from eks_spot.model.pods import Owner, Pod, PodClass, PodRules, Spread, Term
from eks_spot.model.resources import GIB, Resources
from eks_spot.model.selectors import NOTHING, Requirement, Taint, Toleration, selecting

APPS, NAMESPACES, ZONES = "abcde", ("shop", "bank"), ("z1", "z2", "z3")
KEYS = (keys.HOSTNAME_LABEL, keys.ZONE_LABEL, "rack")


def selector(random, own):
    app, other = random.choice([own, own, *APPS]), random.choice(APPS)
    return random.choice(
        [
            *[selecting({"app": app})] * 5,
            selecting({"app": app, "tier": "front"}),
            selecting({"app": app, keys.TEMPLATE_HASH_LABEL: "1"}),
            (Requirement("app", "In", (app, other)),),
            (Requirement("app", "NotIn", (app,)),),
            (Requirement("tier", "Exists"),),
            (),
            NOTHING,
        ]
    )


def tangle(random):
    nodes = [_node(random, f"n{number}") for number in range(random.randint(4, 9))]
    pods = [pod for app in APPS for pod in _replicas(random, app, nodes)]
    return Cluster(nodes, pods, namespaces=[Namespace(name, {"team": name}) for name in NAMESPACES])


def route_off(random, layout, movers, names):
    """Each mover that can go anywhere, with some node that may take it."""
    route = []
    with layout.trial():
        for mover in movers:
            if places := [name for name in names if mover.may_land(layout, name)]:
                mover.move(layout, place := random.choice(places))
                route.append((mover, place))
    return route


def _node(random, name):
    labels = {keys.ZONE_LABEL: random.choice(ZONES), "rack": random.choice("xy")}
    labels[keys.ARCH_LABEL] = random.choice(["amd64", "amd64", "arm64"])
    taints = [Taint("soft", effect="PreferNoSchedule"), Taint("hard")]
    return Node(
        name=name,
        allocatable=Resources(random.choice([2000, 4000, 8000]), random.choice([4, 8]) * GIB, pods=20),
        labels={key: value for key, value in labels.items() if random.random() < 0.9},
        taints=tuple(taint for taint in taints if random.random() < 0.08),
    )


def _replicas(random, app, nodes):
    namespace, zone = random.choice(["shop", *NAMESPACES]), selecting({keys.ZONE_LABEL: random.choice(ZONES)})

    def some(make, odds):
        return tuple(make() for _ in range(2) if random.random() < odds)

    def term(weight=0):
        wider = random.choice([None, None, None, (), selecting({"team": "bank"})])
        return Term(selector(random, app), random.choice(KEYS), frozenset([namespace]), wider, weight)

    def spread():
        return Spread(
            term=Term(selector(random, app), random.choice(KEYS), frozenset([namespace])),
            max_skew=random.randint(1, 2),
            min_domains=random.choice([1, 1, 3]),
            honours_affinity=random.random() < 0.7,
            honours_taints=random.random() < 0.4,
        )

    def preferred():
        return term(random.randint(1, 100))

    asked = PodClass(
        Resources(random.choice([0, 250, 500, 1000]), random.choice([0, 1, 1, 2]) * GIB, pods=1),
        node_terms=(zone,) if random.random() < 0.1 else ((),),
        tolerations=random.choice(
            [(), (), (), (Toleration("hard"),), (Toleration("", "Exists", "", "PreferNoSchedule"),)]
        ),
    )
    shared = {
        "namespace": namespace,
        "pod_class": asked,
        "labels": {"app": app, keys.TEMPLATE_HASH_LABEL: "1"} | random.choice([{}, {"tier": "front"}]),
        "owner": Owner(random.choice(["ReplicaSet", "ReplicaSet", "StatefulSet"]), namespace, app),
        "required": PodRules(some(term, 0.06), some(term, 0.12), some(spread, 0.2)),
        "preferred": PodRules(some(preferred, 0.05), some(preferred, 0.1), some(spread, 0.2)),
        "preferred_nodes": some(lambda: (random.randint(1, 100), zone), 0.05),
    }
    for number in range(random.randint(1, 5)):
        name, stops_by = f"{app}-{number}", 1 if random.random() < 0.1 else None
        yield Pod(name=name, uid=name, node=random.choice(nodes).name, stops_by=stops_by, **shared)
