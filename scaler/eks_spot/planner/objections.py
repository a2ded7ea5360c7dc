"""What a blocker finds, and the words that several of them share."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from eks_spot.model.cluster import Cluster
from eks_spot.model.durations import duration_text
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.planner.records import NOTHING_TO_DO, Reason


class Objection(NamedTuple):
    """The fields of a Kept that follow its node."""

    reason: Reason
    detail: str
    pod: str = ""
    cause: str = ""
    fix: str = ""


Found = Iterator[Objection]


def ends_in(seconds: float) -> str:
    return f"{NOTHING_TO_DO}it ends in {duration_text(60 * math.ceil(seconds / 60))}"


def pool_of(group: Group) -> str:
    return f"pool {group.pool}" if group.pool else f"group {group.name}"


def workload_of(pod: Pod, cluster: Cluster) -> str:
    """Jobs and bare pods come and go under new names, so a namespace's count as one."""
    if workload := cluster.workload_of.get(pod.owner):
        return workload.title
    if pod.owner is None:
        return f"bare pods in {pod.namespace}"
    return f"Jobs in {pod.namespace}" if pod.owner.kind == "Job" else str(pod.owner)


def kubectl(verb: str, kind: str, key: str) -> str:
    namespace, _, name = key.partition("/")
    return f"kubectl {verb} {kind} -n {namespace} {name}"
