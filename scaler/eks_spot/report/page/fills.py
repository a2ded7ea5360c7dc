"""How full each node of the groups is, and the section that shows it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from eks_spot.model.groups import Group, Market
from eks_spot.model.resources import Resources, total
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner import Plan
from eks_spot.report.page import charts
from eks_spot.report.page.document import Chart, Section, Table
from eks_spot.report.prose import counted
from eks_spot.scheduling.hosts import Hosts

_COLOURS = {Market.SPOT: "#63c2af", Market.ON_DEMAND: "#a3adbb"}
_RESOURCES = ("CPU", "memory", "disk", "GPUs", "pod slots")


class Fill(NamedTuple):
    node: str
    group: Group
    price: float | None
    allocatable: Resources
    requested: Resources

    @property
    def share(self) -> float:
        return self.requested.share_of(self.allocatable)

    @property
    def shares(self) -> dict[str, float]:
        amounts = zip(_RESOURCES, self.requested, self.allocatable, strict=True)
        return {name: part / whole for name, part, whole in amounts if whole and part}


def fills_now(snapshot: Snapshot) -> list[Fill]:
    cluster = snapshot.cluster
    return [
        Fill(
            node.name,
            member.group,
            snapshot.price_of(node.instance_id),
            node.allocatable,
            total(pod.pod_class.requests for pod in cluster.pods_on(node.name)),
        )
        for node in cluster.nodes
        if (member := snapshot.members.get(node.instance_id))
    ]


def fills_after(snapshot: Snapshot, plan: Plan) -> list[Fill]:
    cluster, hosts, fills = snapshot.cluster, Hosts(snapshot.cluster), fills_now(snapshot)
    for new in (new for move in plan.moves for new in move.launch):
        host = hosts.of_group(group := snapshot.group_named[new.group])
        assert host and group.template
        allocatable = group.template.allocatable
        fills.append(Fill(new.name, group, new.price, allocatable, allocatable.minus(host.free)))
    homes = {pod: home for move in plan.moves for pod, home in move.pods.items()}
    arrivals = defaultdict[str, Resources](Resources)
    for pod in cluster.pods:
        if home := homes.get(pod.key):
            arrivals[home] = arrivals[home].plus(cluster.successor_of(pod).pod_class.requests)
    removed = {name for move in plan.moves for name in move.remove}
    return [
        each._replace(requested=each.requested.plus(arrivals[each.node])) for each in fills if each.node not in removed
    ]


def fills_section(lead: str, clusters: Sequence[tuple[str, Sequence[Fill]]]) -> Section:
    """One chart for each of the named clusters, all on one scale."""
    clusters = [(name, sorted(fills, key=lambda each: (-each.share, each.node))) for name, fills in clusters]
    span = max(sum(each.price or 0 for each in fills) for _, fills in clusters)
    rows = [_row(name, each) for name, fills in clusters for each in fills]
    headers = ("Cluster", "Node", "Group", "$ an hour", "CPU", "Memory", "Fill")
    drawn = [
        Chart(f"fill-{number}", name, charts.columns([_column(e) for e in fills if e.price], span), _caption(fills))
        for number, (name, fills) in enumerate(clusters, 1)
        if span
    ]
    key = "Each column is a node, as wide as its price and as high as the requests for its fullest resource."
    markets = {each.group.market for _, fills in clusters for each in fills}
    return Section(
        "How full the nodes are",
        f"{lead} {key if drawn else 'There is no node with a price to draw.'}".strip(),
        drawn,
        legend=[
            *((f"requested, {market}", colour) for market, colour in _COLOURS.items() if market in markets),
            ("paid for and idle", charts.EMPTY),
        ]
        * bool(drawn),
        table=Table(headers, rows, words=3, summary="Every node") if rows else None,
    )


def _column(fill: Fill) -> charts.Column:
    assert fill.price
    facts = [fill.group.name, f"${fill.price:.4f} an hour", *(f"{s:.0%} of {name}" for name, s in fill.shares.items())]
    return charts.Column(fill.node, fill.price, fill.share, _COLOURS[fill.group.market or Market.ON_DEMAND], facts)


def _caption(fills: Sequence[Fill]) -> str:
    text = counted(len(fills), "node")
    if cost := sum(each.price or 0 for each in fills):
        text += f", {sum((each.price or 0) * min(1, each.share) for each in fills) / cost:.0%} full by cost"
    unpriced = sum(not each.price for each in fills)
    return f"{text}; {unpriced:,} with no price, not drawn" if unpriced else text


def _row(cluster: str, fill: Fill) -> tuple[str, ...]:
    shares = (fill.shares.get("CPU", 0), fill.shares.get("memory", 0), fill.share)
    price = f"{fill.price:.4f}" if fill.price else "-"
    return cluster, fill.node, fill.group.name, price, *(f"{share:.0%}" for share in shares)
