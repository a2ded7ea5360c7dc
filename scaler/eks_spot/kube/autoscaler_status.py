"""The ConfigMap that the autoscaler rewrites in each loop."""

import re
from datetime import datetime
from threading import Event
from typing import NamedTuple

from eks_spot.kube import wire
from eks_spot.kube.api import Api
from eks_spot.kube.watch import Watch
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable

# The text has thirty lines for each group, so it is searched, not parsed. Only top-level keys start a line, and their
# order differs between releases.
_GO_TIME = r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)(?:\.\d+)? ([-+]\d{4})"
_YAML_TIME = re.compile(rf"\ntime: ['\"]?{_GO_TIME}")
_YAML_INITIALIZING = re.compile(r"\nautoscalerStatus: ['\"]?Initializing")
_OLD_HEADING = re.compile(rf"Cluster-autoscaler status at {_GO_TIME}.*\s*(Initializing|Cluster has no)?")

_LONGEST_PAUSE_SECONDS = 60


class AutoscalerStatus(NamedTuple):
    at: float | None
    """When it was written, if that can be read."""
    initializing: bool
    """It has yet to make a loop, or sees no Ready node. The time may be fresh all the same."""


def read_status(config_map: wire.ConfigMap) -> AutoscalerStatus:
    text = config_map.data.get("status", "")
    if heading := _OLD_HEADING.match(text):
        return AutoscalerStatus(_seconds(heading), bool(heading[3]))
    text = f"\n{text}"
    return AutoscalerStatus(_seconds(_YAML_TIME.search(text)), bool(_YAML_INITIALIZING.search(text)))


def _seconds(found: re.Match[str] | None) -> float | None:
    try:
        return datetime.fromisoformat(found[1] + found[2]).timestamp() if found else None
    except ValueError:
        return None


class StatusWatch(Watch[AutoscalerStatus]):
    """The scaler works without it, and may lack the right for good. So it keeps its failure, and logs nothing."""

    def __init__(self, api: Api, namespace: str) -> None:
        path, fields = (
            f"/api/v1/namespaces/{namespace}/configmaps",
            f"metadata.name={keys.AUTOSCALER_STATUS_CONFIG_MAP}",
        )
        super().__init__(api, path, wire.ConfigMap, read_status, Event(), fields)
        self.failure = ""
        """The latest."""

    @property
    def status(self) -> AutoscalerStatus | None:
        return next(iter(self.objects()), None)

    def run(self, stopping: Event) -> None:
        pause = 1
        while not stopping.is_set():
            try:
                self._list()
                while not stopping.is_set():
                    self._follow(stopping)
                    pause = 1
            except Unavailable as error:
                self.current, self.failure = False, str(error)
                stopping.wait(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
