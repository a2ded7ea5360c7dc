"""The expander's ConfigMap. The scaler writes its ranking there, and keeps the priorities that the user had written."""

from collections.abc import Mapping
from threading import Event

from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound
from eks_spot.kube.priorities import HEADER, Priorities, is_the_users, read_priorities
from eks_spot.kube.watch import Watch
from eks_spot.model import keys


class PriorityMap:
    def __init__(self, api: Api, namespace: str = keys.NAMESPACE, *, creates: bool = True) -> None:
        self._api, self._creates, self._collection = api, creates, f"/api/v1/namespaces/{namespace}/configmaps"
        self._path = f"{self._collection}/{keys.PRIORITY_CONFIG_MAP}"

    def watch(self, changed: Event) -> Watch[Priorities]:
        fields = f"metadata.name={keys.PRIORITY_CONFIG_MAP}"
        return Watch(self._api, self._collection, wire.ConfigMap, read_priorities, changed, fields)

    def publish(self, ranking: str) -> None:
        try:
            stored = self._api.get(self._path, wire.ConfigMap)
        except NotFound:
            if not self._creates:
                raise  # its owner may be about to make it anew
            body = {"metadata": {"name": keys.PRIORITY_CONFIG_MAP}, "data": {keys.PRIORITY_KEY: HEADER + ranking}}
            self._api.create(self._collection, body, wire.Present)
            return
        # In the same write, so that the user's text is never in neither place.
        saved = {keys.ADOPTED_TIERS: stored.data.get(keys.PRIORITY_KEY, "")} if is_the_users(stored) else {}
        self._write(stored, HEADER + ranking, saved)

    def hand_back(self) -> bool:
        """Puts the user's own text back, if the scaler had taken its place."""
        try:
            stored = self._api.get(self._path, wire.ConfigMap)
        except NotFound:
            return False
        if adopted := keys.ADOPTED_TIERS in stored.metadata.annotations:
            self._write(stored, read_priorities(stored).tiers, {keys.ADOPTED_TIERS: None})
        return adopted

    def _write(self, stored: wire.ConfigMap, text: str, annotations: Mapping[str, str | None]) -> None:
        metadata = {"resourceVersion": stored.metadata.resource_version, "annotations": annotations}
        self._api.patch(self._path, {"metadata": metadata, "data": {keys.PRIORITY_KEY: text}}, wire.Present)
