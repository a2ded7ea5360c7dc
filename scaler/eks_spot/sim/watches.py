"""A scaler's copy of Kubernetes. Each kind has its own watch, which may be behind but never goes back."""

import math
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from eks_spot.model.cluster import Cluster

_KINDS = [each.name for each in fields(Cluster)]


class Watches:
    def __init__(self) -> None:
        self.next_change_at = math.inf
        self._versions: defaultdict[str, deque[tuple[float, Any]]] = defaultdict(deque)
        """Of each kind, the one that has been delivered and those on their way."""
        self._latest: tuple[Cluster, str | None] | None = None

    def see(
        self, cluster: Cluster, pause: str | None, now: float, lag_seconds: Mapping[str, float]
    ) -> tuple[Cluster, str | None]:
        if self._latest == (cluster, pause) and self.next_change_at == math.inf:
            return cluster, pause
        self._latest, self.next_change_at = (cluster, pause), math.inf
        seen = {kind: self._delivered(kind, getattr(cluster, kind), now, lag_seconds) for kind in _KINDS}
        seen_pause = self._delivered("pause", pause, now, lag_seconds)
        return cluster if self.next_change_at == math.inf else Cluster(**seen), seen_pause

    def _delivered(self, kind: str, truth: Any, now: float, lag_seconds: Mapping[str, float]) -> Any:
        versions = self._versions[kind]
        if not versions or versions[-1][1] != truth:
            versions.append((now + lag_seconds.get(kind, 0), truth))
        while len(versions) > 1 and versions[1][0] <= now:
            versions.popleft()
        if len(versions) > 1:
            self.next_change_at = min(self.next_change_at, versions[1][0])
        return versions[0][1]
