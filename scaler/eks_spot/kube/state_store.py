"""The ConfigMap that holds the scaler's state."""

import logging

from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.state import NewerState, State

log = logging.getLogger(__name__)

_COLLECTION = f"/api/v1/namespaces/{keys.NAMESPACE}/configmaps"
_PATH = f"{_COLLECTION}/{keys.STATE_CONFIG_MAP}"


class StateStore:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._version: str | None = None

    def load(self) -> State:
        try:
            stored = self._api.get(_PATH, wire.ConfigMap)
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
            stored = self._create(data)
        else:
            try:
                change = {"metadata": {"resourceVersion": self._version}, "data": data}
                stored = self._api.patch(_PATH, change, wire.Object)
            except NotFound:
                stored = self._create(data)
        self._version = stored.metadata.resource_version

    def _create(self, data: dict[str, str]) -> wire.Object:
        return self._api.create(_COLLECTION, {"metadata": {"name": keys.STATE_CONFIG_MAP}, "data": data}, wire.Object)
