"""A live cluster's objects, with only what the planner reads.

Decoding to the wire structs drops environments, commands and images. Annotations are kept by name, since
kubectl's last-applied-configuration repeats all that.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from eks_spot.kube import wire
from eks_spot.kube.api import Api, Forbidden, NotFound
from eks_spot.kube.lease import stored_lease
from eks_spot.kube.objects import KINDS
from eks_spot.kube.pause import REASON_KEY
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable, listed

log = logging.getLogger(__name__)

_READ_ANNOTATIONS = (
    "eks-spot/",
    "cluster-autoscaler.kubernetes.io/",
    keys.DO_NOT_DISRUPT,
    "service.beta.kubernetes.io/aws-load-balancer-type",
    "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type",
)
_DISPENSABLE_KINDS = ("VolumeAttachment", "CSINode")
_OURS = {keys.STATE_CONFIG_MAP: keys.STATE_KEY, keys.PAUSE_CONFIG_MAP: REASON_KEY}
_THE_AUTOSCALERS = {keys.PRIORITY_CONFIG_MAP: keys.PRIORITY_KEY, keys.AUTOSCALER_STATUS_CONFIG_MAP: "status"}


def planned_objects(api: Api) -> Iterator[tuple[str, wire.Object]]:
    """Each with its kind. It fails without one such as budgets, since a plan would then promise too much."""
    refused = []
    for name, kind in KINDS.items():
        try:
            yield from ((name, item) for items, _ in api.pages(kind.path, kind.wire_type) for item in items)
        except Forbidden:
            if name in _DISPENSABLE_KINDS:
                log.warning("You may not list %ss, so limits on attached volumes are not checked", name.lower())
            else:
                refused.append(f"{name.lower()}s")
    if refused:
        raise Unavailable(f"you may not list {listed(refused)} in all namespaces; ask for a ClusterRole that can")


def config_maps(api: Api) -> Iterator[wire.ConfigMap]:
    """The scaler's and the autoscaler's, each with its one known key."""
    for name, key in (_OURS | _THE_AUTOSCALERS).items():
        found: list[wire.ConfigMap] = []
        try:
            with suppress(NotFound):
                found = [api.get(f"/api/v1/namespaces/{keys.NAMESPACE}/configmaps/{name}", wire.ConfigMap)]
        except Forbidden:
            log.warning("You may not read the ConfigMap %s, so it is taken to be absent", name)
        if not found and name in _THE_AUTOSCALERS:
            with suppress(Forbidden):  # Helm puts them in the release's namespace
                found = next(api.pages("/api/v1/configmaps", wire.ConfigMap, f"metadata.name={name}"))[0]
        for each in found:
            each.data = {key: each.data[key]} if key in each.data else {}
            yield each


def scalers_lease(api: Api) -> Iterator[wire.Object]:
    with suppress(Forbidden):
        if lease := stored_lease(api):
            yield lease


def saved_json(kind: str, item: wire.Object) -> bytes:
    for each in (item, item.spec.template) if isinstance(item, wire.Controller) else (item,):
        annotations = each.metadata.annotations.items()
        each.metadata.annotations = {key: value for key, value in annotations if key.startswith(_READ_ANNOTATIONS)}
    return msgspec.json.encode({"kind": kind, **msgspec.to_builtins(item)})
