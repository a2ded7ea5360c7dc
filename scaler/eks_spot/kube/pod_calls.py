"""Fresh reads of pods, and the writes that move one."""

from collections.abc import Iterator

from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound
from eks_spot.kube.objects import KINDS
from eks_spot.kube.pods import read_pod
from eks_spot.model import keys
from eks_spot.model.pods import Pod


def get_pod(api: Api, key: str) -> Pod | None:
    try:
        return read_pod(api.get(_path(key), wire.Pod))
    except NotFound:
        return None


def list_pods(api: Api, node: str) -> list[Pod]:
    return list(_pods(api, f"spec.nodeName={node}"))


def list_released_pods(api: Api) -> list[Pod]:
    return [pod for pod in _pods(api) if pod.still_released]


def evict_pod(api: Api, pod: Pod) -> None:
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.namespace, "name": pod.name},
        # A StatefulSet's replacement has the same name.
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    api.create(f"{_path(pod.key)}/eviction", eviction, wire.Present)


def delete_pod(api: Api, pod: Pod) -> None:
    """It gets its whole grace period, but no budget is asked."""
    api.delete(_path(pod.key), {"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": pod.uid}})


def delay_scale_up(api: Api, pod: Pod, seconds: int) -> None:
    metadata = {"uid": pod.uid, "annotations": {keys.SCALE_UP_DELAY: f"{seconds}s"}}
    api.patch(_path(pod.key), {"metadata": metadata}, wire.Present)


def release_pod(api: Api, pod: Pod) -> None:
    """One patch takes the label and notes it, so that whoever finds the pod can give it back."""
    if pod.owner and (template_hash := pod.labels.get(keys.TEMPLATE_HASH_LABEL)):
        _relabel(api, pod, None, f"{pod.owner.name}/{template_hash}")


def restore_pod(api: Api, pod: Pod) -> None:
    _relabel(api, pod, pod.released, None)


def _pods(api: Api, fields: str = "") -> Iterator[Pod]:
    pages = api.pages(KINDS["Pod"].path, wire.Pod, fields=fields)
    return (pod for items, _ in pages for item in items if (pod := read_pod(item)))


def _relabel(api: Api, pod: Pod, template_hash: str | None, note: str | None) -> None:
    # A uid cannot be changed, so the patch fails on another pod of the same name.
    metadata = {
        "uid": pod.uid,
        "labels": {keys.TEMPLATE_HASH_LABEL: template_hash},
        "annotations": {keys.RELEASED: note, **(keys.UNPRUNED if note else dict.fromkeys(keys.UNPRUNED))},
    }
    api.patch(_path(pod.key), {"metadata": metadata}, wire.Present)


def _path(key: str) -> str:
    namespace, _, name = key.partition("/")
    return f"/api/v1/namespaces/{namespace}/pods/{name}"
