"""A copy of one kind of object, kept current by list and watch."""

import logging
import time
from collections.abc import Callable
from threading import Event
from typing import Any, Generic, TypeVar

from eks_spot.kube import wire
from eks_spot.kube.api import Api, Expired
from eks_spot.model.errors import BadInput, Unavailable

log = logging.getLogger(__name__)
Modelled = TypeVar("Modelled")

_LONGEST_PAUSE_SECONDS = 30
# A server that is stopping, or a proxy, may end each watch at once and without an error.
_LEAST_SECONDS_BETWEEN_WATCHES = 1


class Watch(Generic[Modelled]):
    def __init__(
        self,
        api: Api,
        path: str,
        wire_type: type[wire.Object],
        read: Callable[[Any], Modelled],
        changed: Event,
        fields: str = "",
    ) -> None:
        self.path = path
        self.current = False
        """False from any failure until the watch is open again. Nothing is decided on a copy that may be behind."""
        self._api, self._wire_type, self._read, self._changed, self._fields = api, wire_type, read, changed, fields
        self._objects: dict[tuple[str, str], Modelled] = {}
        self._version = ""

    def objects(self) -> list[Modelled]:
        return list(self._objects.copy().values())

    def run(self, stopping: Event) -> None:
        pause = 1
        while not stopping.is_set():
            try:
                if not self._version:
                    self._list()
                self._follow(stopping)
                pause = 1
            except (Unavailable, BadInput) as error:
                # Only a new list shows what was deleted meanwhile.
                self.current, self._version = False, ""
                if not isinstance(error, Expired):
                    log.warning("Lost track of %s: %s", self.path, error)
                stopping.wait(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _list(self) -> None:
        objects = {}
        for items, version in self._api.pages(self.path, self._wire_type, self._fields):
            objects.update({_key(item): self._read(item) for item in items})
            self._version = version
        self._objects = objects

    def _follow(self, stopping: Event) -> None:
        next_at = time.monotonic() + _LEAST_SECONDS_BETWEEN_WATCHES
        for change, item in self._api.watch(self.path, self._wire_type, self._version, self._fields):
            if item is None:
                # Every watch is reopened after a few minutes. That is no change, and must not prompt a plan.
                if not self.current:
                    self.current = True
                    self._changed.set()
                continue
            self._version = item.metadata.resource_version
            if change == "DELETED":
                self._objects.pop(_key(item), None)
                self._changed.set()
            elif change != "BOOKMARK" and (read := self._read(item)) != self._objects.get(_key(item)):
                self._objects[_key(item)] = read
                self._changed.set()
        stopping.wait(max(0, next_at - time.monotonic()))


def _key(item: wire.Object) -> tuple[str, str]:
    return item.metadata.namespace, item.metadata.name
