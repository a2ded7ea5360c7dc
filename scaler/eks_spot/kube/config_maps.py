"""The two ConfigMaps that the scaler writes: the expander's priorities, and its own state."""

import logging
from threading import Event

from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound
from eks_spot.kube.watch import Watch
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.state import NewerState, State

log = logging.getLogger(__name__)

_PATH = f"/api/v1/namespaces/{keys.NAMESPACE}/configmaps"


def watch_priorities(api: Api, changed: Event) -> Watch[str]:
    def text(config_map: wire.ConfigMap) -> str:
        return config_map.data.get(keys.PRIORITY_KEY, "")

    return Watch(api, _PATH, wire.ConfigMap, text, changed, fields=f"metadata.name={keys.PRIORITY_CONFIG_MAP}")


def publish_priorities(api: Api, text: str) -> None:
    _write(api, keys.PRIORITY_CONFIG_MAP, {keys.PRIORITY_KEY: text}, version=None)


class StateStore:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._version: str | None = None

    def load(self) -> State:
        try:
            stored = self._api.get(f"{_PATH}/{keys.STATE_CONFIG_MAP}", wire.ConfigMap)
        except NotFound:
            self._version = None
            return State()
        self._version = stored.metadata.resource_version
        try:
            return State.load(stored.data.get(keys.STATE_KEY, ""))
        except NewerState:
            raise
        except BadInput as error:
            log.warning("Starting afresh, and lifting any marks on nodes, as %s", error)
            return State()

    def save(self, state: State) -> None:
        """Raises Conflict if anyone has written it since it was loaded."""
        data = {keys.STATE_KEY: state.dump()}
        if self._version is None:
            stored = _create(self._api, keys.STATE_CONFIG_MAP, data)
        else:
            stored = _write(self._api, keys.STATE_CONFIG_MAP, data, self._version)
        self._version = stored.metadata.resource_version


def _write(api: Api, name: str, data: dict[str, str], version: str | None) -> wire.Object:
    metadata = {"resourceVersion": version} if version else {}
    try:
        return api.patch(f"{_PATH}/{name}", {"metadata": metadata, "data": data}, wire.Object)
    except NotFound:
        return _create(api, name, data)


def _create(api: Api, name: str, data: dict[str, str]) -> wire.Object:
    return api.create(_PATH, {"metadata": {"name": name}, "data": data}, wire.Object)
