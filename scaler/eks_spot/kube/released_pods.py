"""Ending a pod's release: it goes back to its ReplicaSet or, if that has gone, is evicted."""

import logging

from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound, TryLater
from eks_spot.kube.pod_calls import evict_pod, restore_pod
from eks_spot.model.pods import Owner, Pod

log = logging.getLogger(__name__)


def give_back(api: Api, pod: Pod) -> None:
    """Its owners are read afresh. With its label back and no ReplicaSet to adopt it, nothing would ever end it."""
    if not (replica_set := _living(api, pod.owner)):
        _evict_orphan(api, pod)
        return
    parent = replica_set.metadata.owner
    # The garbage collector is about to delete the ReplicaSet, or to set it free.
    if parent and parent.kind == "Deployment" and not _living(api, parent):
        raise TryLater(f"{pod.key} stays released for now, as {parent} is being deleted")
    restore_pod(api, pod)
    log.info("Gave %s back to its ReplicaSet", pod.key)


def _evict_orphan(api: Api, pod: Pod) -> None:
    try:
        evict_pod(api, pod)
    except TryLater as error:
        # The garbage collector would have paid no heed to a budget, but the scaler only bypasses one on a doomed node.
        raise TryLater(
            f"{pod.key} was released and its ReplicaSet has gone, but its eviction is refused ({error}). "
            f"Delete its disruption budget, or run: kubectl delete -n {pod.namespace} pod {pod.name}"
        ) from error
    log.info("Evicted %s, whose ReplicaSet has gone", pod.key)


def _living(api: Api, owner: Owner | None) -> wire.Object | None:
    if owner is None:
        return None
    try:
        found = api.get(f"/apis/apps/v1/namespaces/{owner.namespace}/{owner.kind.lower()}s/{owner.name}", wire.Object)
    except NotFound:
        return None
    return None if found.metadata.deletion_timestamp else found
