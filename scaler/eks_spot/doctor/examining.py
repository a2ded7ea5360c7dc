"""Looking at a live cluster. It only reads, and whatever it may not read becomes a gap, with the reason."""

import time
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from typing import Protocol

from eks_spot.aws.discovery import Description, describe_groups, every_description
from eks_spot.aws.group_settings import GroupSettings, launch_times, read_settings, termination_hooks
from eks_spot.aws.session import Session, aws_errors, error_code
from eks_spot.doctor import records
from eks_spot.doctor.controllers import Controllers, find_controllers
from eks_spot.doctor.evidence import JUDGED_KINDS, Evidence, Objects, seen_groups
from eks_spot.doctor.examination import VERSION, Examination, Topic
from eks_spot.doctor.queues import examine_queues
from eks_spot.doctor.rights import examine_rights
from eks_spot.kube import wire
from eks_spot.kube.api import Api, Forbidden, NotFound
from eks_spot.kube.lease import stored_lease
from eks_spot.kube.nodes import list_nodes
from eks_spot.kube.objects import KINDS
from eks_spot.kube.programs import list_runners, server_version
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable
from eks_spot.rules.autoscaler import minor_of
from eks_spot.rules.groups import MEMBER_TAG_PREFIX


class Connection(Protocol):
    @property
    def api(self) -> Api: ...
    @property
    def session(self) -> Session: ...
    @property
    def cluster(self) -> str: ...
    @property
    def region(self) -> str: ...


def examine(connection: Connection) -> Examination:
    """A call that is denied raises nothing. Raises Unavailable only if Auto Scaling cannot be reached at all."""
    return _examine(connection)[0]


def live_evidence(connection: Connection) -> Evidence:
    (examination, descriptions), objects = _examine(connection), Objects()
    for name, topic in JUDGED_KINDS.items():
        with _noting(examination, topic):
            for items, _ in connection.api.pages(KINDS[name].path, KINDS[name].wire_type):
                for item in items:
                    objects.add(name, item)
    cluster = objects.cluster()
    return Evidence(
        now=time.time(),
        name=connection.cluster,
        region=connection.region,
        examination=examination,
        cluster=cluster,
        seen_groups=seen_groups(descriptions, cluster),
        exemptions=objects.exemptions,
    )


def _examine(connection: Connection) -> tuple[Examination, list[Description]]:
    api, session, found = connection.api, connection.session, Examination(version=VERSION)
    listed, controllers, joined = _every_description(session, found), Controllers(), set[str]()
    with aws_errors():
        every = read_settings(listed)
    with _noting(found, Topic.KUBERNETES_VERSION):
        found.kubernetes_version = minor_of(server_version(api))
    with _noting(found, Topic.CONTROLLERS):
        controllers = find_controllers(list_runners(api))
    controllers.enter_in(found, every)
    with _noting(found, Topic.NODES):
        joined = {node.instance_id for node in list_nodes(api)}
    _read_records(api, found)

    groups = [each for each in every if _belongs(each, connection.cluster, found, joined)]
    descriptions = describe_groups(session, connection.cluster, listed, {each.name for each in groups})
    usual = {keys.ENABLED_TAG, keys.cluster_tag(connection.cluster)}
    others = {each.name for each in groups if not usual <= each.tags.keys()}
    found.other_groups = [each for each in descriptions if each["AutoScalingGroupName"] in others]
    with _noting(found, Topic.HOOKS):
        found.hooks = termination_hooks(session, [each.name for each in groups if not each.node_group])
    with _noting(found, Topic.LAUNCH_TIMES):
        times = launch_times(session, {each.instance_id for group in groups for each in group.instances} - joined)
        found.unjoined = {key: round(time.time() - at) for key, at in times.items()}
    found.queues, queue_arns = examine_queues(session, controllers)
    examine_rights(api, session, connection.cluster, found, groups, queue_arns)
    return found, descriptions


@contextmanager
def _noting(examination: Examination, topic: Topic) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        examination.gaps.setdefault(topic, str(error))


def _every_description(session: Session, found: Examination) -> list[Description]:
    try:
        return every_description(session)
    except Unavailable as error:
        if error_code(error) != "AccessDenied":
            raise
        found.gaps[Topic.GROUPS] = str(error)
        return []


def _belongs(group: GroupSettings, cluster: str, found: Examination, joined: Set[str]) -> bool:
    return (
        any(key in group.tags for key in (keys.cluster_tag(cluster), MEMBER_TAG_PREFIX + cluster))
        or any(group.name in each.groups for each in found.autoscalers)
        or any(each.report and group.name in each.report.groups for each in found.statuses)
        or any(each.instance_id in joined for each in group.instances)
    )


def _read_records(api: Api, found: Examination) -> None:
    homes = sorted({each.home for each in found.autoscalers}) or [keys.NAMESPACE]
    with _noting(found, Topic.PRIORITIES):
        found.priority_maps = list(map(records.priority_map_of, _config_maps(api, keys.PRIORITY_CONFIG_MAP, homes)))
    with _noting(found, Topic.STATUS):
        for name in sorted(records.status_names(found)):
            found.statuses += [records.status_of(each, time.time()) for each in _config_maps(api, name, homes)]
    with _noting(found, Topic.LEASE):
        found.lease = records.lease_of(lease, time.time()) if (lease := stored_lease(api)) else None


def _config_maps(api: Api, name: str, homes: Sequence[str]) -> list[wire.ConfigMap]:
    """In any namespace, or else, since few may list them all, in those that the autoscalers use."""
    with suppress(Forbidden):
        pages = api.pages("/api/v1/configmaps", wire.ConfigMap, f"metadata.name={name}")
        return [each for items, _ in pages for each in items]
    found = []
    for home in homes:
        with suppress(NotFound):
            found.append(api.get(f"/api/v1/namespaces/{home}/configmaps/{name}", wire.ConfigMap))
    return found
