"""The pause: a ConfigMap of its own, so that it outlives both `pulumi up` and the loss of the scaler's state."""

from threading import Event

from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound
from eks_spot.kube.watch import Watch
from eks_spot.model import keys
from eks_spot.model.errors import Conflict

_COLLECTION = f"/api/v1/namespaces/{keys.NAMESPACE}/configmaps"
_PATH = f"{_COLLECTION}/{keys.PAUSE_CONFIG_MAP}"
REASON_KEY = "reason"


def pause(api: Api, reason: str) -> bool:
    """False if it was paused already. A new reason then replaces the old one."""
    data = {REASON_KEY: reason}
    try:
        api.create(_COLLECTION, {"metadata": {"name": keys.PAUSE_CONFIG_MAP}, "data": data}, wire.Present)
    except Conflict:
        if reason:
            api.patch(_PATH, {"data": data}, wire.Present)
        return False
    return True


def resume(api: Api) -> bool:
    """False if it was not paused."""
    try:
        api.delete(_PATH)
    except NotFound:
        return False
    return True


def is_paused(api: Api) -> bool:
    try:
        api.get(_PATH, wire.Present)
    except NotFound:
        return False
    return True


def watch_pause(api: Api, changed: Event) -> Watch[str]:
    """It holds the reason while paused, and nothing otherwise."""
    return Watch(api, _COLLECTION, wire.ConfigMap, read_pause, changed, f"metadata.name={keys.PAUSE_CONFIG_MAP}")


def read_pause(config_map: wire.ConfigMap) -> str:
    return config_map.data.get(REASON_KEY) or "no reason given"
