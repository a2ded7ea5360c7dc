"""Clusters for property tests."""

from hypothesis import strategies as st

from tests.builders import daemon_set, group, node, pod, snapshot

_TOLERATING = [{"key": "team", "operator": "Exists"}]


@st.composite
def clusters(draw):
    cents = st.integers(2, 60).map(lambda count: count / 100)
    groups = [
        group(
            f"g{number}",
            f"{cpu}m",
            draw(cents),
            memory=f"{gib}Gi",
            taints={"team": "a:NoSchedule"} if number == 3 else {},
            MaxSize=draw(st.integers(6, 8)),
            MinSize=draw(st.sampled_from([0, 0, 1])) if number == 0 else 0,
        )
        for number, (cpu, gib) in enumerate([(8000, 32), (4000, 8), (2000, 16), (4000, 16)])
    ]
    apps = [
        (f"app{number}", draw(st.integers(0, 1800)), draw(st.integers(0, 4000)), draw(st.booleans()))
        for number in range(draw(st.integers(1, 4)))
    ]
    nodes = []
    for number in range(draw(st.integers(1, 6))):
        held = draw(st.lists(st.sampled_from(apps), max_size=4))
        held = [pod(app, f"{cpu}m", f"{mib}Mi", tolerations=_TOLERATING * tolerant) for app, cpu, mib, tolerant in held]
        nodes.append(node(f"n{number}", groups[0], held))
    agent = daemon_set("agent", {"requests": {"cpu": "200m", "memory": "100Mi"}}, tolerations=[{"operator": "Exists"}])
    return snapshot(*nodes, groups=groups, objects=[agent])
