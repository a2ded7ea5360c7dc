"""Finds the node or pod that a user names."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from eks_spot.model.cluster import Node
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.pods import Pod
from eks_spot.model.snapshot import Snapshot

Subject = Node | Pod | str
"""A text is the name of a node that a plan may launch."""

_NODE_KINDS = ("node", "nodes", "no")
_POD_KINDS = ("pod", "pods", "po")
_USAGE = "write node/NAME or pod/NAMESPACE/NAME"
_MOST_SUGGESTED = 5


def subject_named(written: str, snapshot: Snapshot) -> Subject:
    """As kubectl would take it. Without a kind it is a node's name, an instance id, or else a pod's name."""
    text = written.strip()
    kind, slash, name = text.partition("/")
    of_nodes, of_pods = (bool(slash) and kind.lower() in kinds for kinds in (_NODE_KINDS, _POD_KINDS))
    name = name if of_nodes or of_pods else text
    if not name:
        raise BadInput(f"{written!r} names nothing; {_USAGE}")
    if not of_pods and (node := _node(name, snapshot)):
        return node
    if not of_nodes and (pod := _pod(name, snapshot)):
        return pod
    nodes = [] if of_pods else [f"node/{node.name}" for node in snapshot.cluster.nodes]
    pods = [] if of_nodes else [f"pod/{pod.key}" for pod in snapshot.cluster.pods]
    sought = "node" if of_nodes else "unfinished pod" if of_pods else "node or unfinished pod"
    gated = "" if of_nodes else " (one with scheduling gates is not seen)"
    raise BadInput(f"the cluster has no {sought} {name!r}; {suggestion(name, [*nodes, *pods])}{gated}")


def suggestion(name: str, known: Collection[str]) -> str:
    """Each of `known` starts with its kind. People type the start of a long name, or get its namespace wrong."""
    last = name.rpartition("/")[2].lower()
    by_last: dict[str, list[str]] = {}
    for each in sorted(known):
        by_last.setdefault(each.rpartition("/")[2].lower(), []).append(each)
    alike = sorted((each for each in by_last if last in each), key=len) or get_close_matches(last, by_last)
    found = sorted((each for key in alike for each in by_last[key]), key=lambda each: name not in each)
    return f"did you mean {listed(found[:_MOST_SUGGESTED], 'or')}?" if found else f"none has a name like it; {_USAGE}"


def _node(name: str, snapshot: Snapshot) -> Node | str | None:
    if node := snapshot.cluster.node_named.get(name) or snapshot.cluster.node_of_instance.get(name):
        return node
    if member := snapshot.members.get(name):
        raise BadInput(f"{name} is an instance of {member.group.name} with no Node; name a node")
    return name if re.fullmatch("new-[0-9]+", name) else None


def _pod(name: str, snapshot: Snapshot) -> Pod | None:
    found = [pod for pod in snapshot.cluster.pods if name in (pod.key, pod.name)]
    if len(found) > 1:
        names = sorted(f"pod/{pod.key}" for pod in found)[:_MOST_SUGGESTED]
        raise BadInput(f"{len(found)} namespaces have a pod {name!r}; name one, such as {listed(names, 'or')}")
    return found[0] if found else None
