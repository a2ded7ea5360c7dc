"""Whether a group would hold a pod and can grow, as the autoscaler judges it."""

from collections.abc import Iterator

from msgspec.structs import replace

from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.tiers import Tiers
from eks_spot.ranking.expander import level_of
from eks_spot.ranking.pending.misfits import misfits
from eks_spot.ranking.pending.records import Fit, Misfit, Reason
from eks_spot.scheduling.demand import PHANTOM_KUBE_PROXY
from eks_spot.scheduling.hosts import Host, Hosts
from eks_spot.scheduling.layout import Layout

Launch = tuple[str, str]
"""An instance type and a zone."""


def as_sampled(group: Group, snapshot: Snapshot) -> Group:
    """The autoscaler takes one node to stand for a group, whatever else that may launch."""
    return _narrowed(group, _samples(group, snapshot)[0]) if group.zones else group


def fits_of(pod: Pod, snapshot: Snapshot, layout: Layout, tiers: Tiers | None) -> list[Fit]:
    """The highest priority first."""
    hosts, groups = (
        Hosts(snapshot.cluster),
        sorted(snapshot.groups, key=lambda each: (-level_of(each, tiers), each.name)),
    )
    return [_fit(pod, group, snapshot, layout, hosts, tiers) for group in groups]


def _fit(pod: Pod, group: Group, snapshot: Snapshot, layout: Layout, hosts: Hosts, tiers: Tiers | None) -> Fit:
    priority, found = tiers.priority_of(group.name) if tiers else None, tuple(obstacles(group, snapshot))
    if not (group.template and group.zones):
        unknown = Misfit(
            Reason.NO_TEMPLATE, "neither its tags, its nodes nor its types say what a new node would offer"
        )
        doubt = "the autoscaler may know its nodes from its launch template"
        return Fit(group=group, priority=priority, misfits=(unknown,), obstacles=found, doubt=doubt)
    samples = _samples(group, snapshot)
    launches = dict.fromkeys([*samples, *((name, zone) for name in group.types for zone in group.zones)])
    new = {launch: host for launch in launches if (host := hosts.of_group(_narrowed(group, launch)))}
    refused = {launch: misfits(pod, host, group.template.taints, layout) for launch, host in new.items()}
    if len({bool(each) for each in refused.values()}) > 1:
        good, bad = (next(key for key, each in refused.items() if bool(each) is fails) for fails in (False, True))
        doubt = (
            f"{' in '.join(good)} would hold the pod and {' in '.join(bad)} would not; "
            "the autoscaler judges by one node, and AWS chooses what is launched"
        )
    else:
        doubt = "" if refused[samples[0]] else _too_tight(pod, new[samples[0]], group, snapshot)
    return Fit(group=group, priority=priority, misfits=refused[samples[0]], obstacles=found, doubt=doubt)


def obstacles(group: Group, snapshot: Snapshot) -> Iterator[Misfit]:
    if group.desired >= group.max_size:
        yield Misfit(Reason.MAX_SIZE, f"it is at its maximum size of {group.max_size}")
    if reached := snapshot.pool_rooms.reached_by(group):
        yield Misfit(Reason.POOL_LIMIT, f"pool {group.kin} is at its {reached}")
    if group.halted:
        yield Misfit(Reason.FAILING, group.halted)


def _too_tight(pod: Pod, host: Host, group: Group, snapshot: Snapshot) -> str:
    if snapshot.nodes_of(group) or host.free.cpu - pod.pod_class.requests.cpu >= PHANTOM_KUBE_PROXY.cpu:
        return ""
    return (
        f"it has under {PHANTOM_KUBE_PROXY.cpu}m of cpu to spare, "
        "and the autoscaler counts kube-proxy twice until it has seen one of its nodes"
    )


def _samples(group: Group, snapshot: Snapshot) -> list[Launch]:
    """Any node that is Ready and open or, with none, its first type in its first zone."""
    nodes = (node for node in snapshot.nodes_of(group) if node.ready and not node.cordoned)
    instances = (snapshot.members[node.instance_id].instance for node in nodes)
    live = sorted({(each.type, each.zone or group.zones[0]) for each in instances})
    return live or [(next(iter(group.types), ""), group.zones[0])]


def _narrowed(group: Group, launch: Launch) -> Group:
    return replace(group, types=launch[:1], zones=launch[1:])
