"""Leader election: of the replicas, only the holder of the Lease acts."""

import math
import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import field

from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound
from eks_spot.model import keys
from eks_spot.model.errors import Conflict

RENEW_SECONDS = 3
# The holder stops acting well before anyone may take over: one AWS call can still be under way.
_TRUSTED_SECONDS = 15
_DURATION_SECONDS = 30
_COLLECTION = f"/apis/coordination.k8s.io/v1/namespaces/{keys.NAMESPACE}/leases"
_PATH = f"{_COLLECTION}/{keys.SCALER_LEASE}"


class _Spec(wire.Wire):
    holder_identity: str = ""
    lease_duration_seconds: int = _DURATION_SECONDS


class _Lease(wire.Object):
    spec: _Spec = field(default_factory=_Spec)


class Lease:
    def __init__(self, api: Api, identity: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._api, self._identity, self._clock = api, identity, clock
        self._renewed_at = -math.inf
        self._seen_version, self._seen_at = "", 0.0

    @property
    def held(self) -> bool:
        return self._clock() - self._renewed_at < _TRUSTED_SECONDS

    def renew(self) -> None:
        """Takes the Lease if it is free or has run out, and extends it if it is ours."""
        began = self._clock()
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": _DURATION_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        try:
            try:
                lease = self._api.get(_PATH, _Lease)
            except NotFound:
                self._api.create(_COLLECTION, {"metadata": {"name": keys.SCALER_LEASE}, "spec": spec}, _Lease)
            else:
                if self._is_anothers(lease):
                    self._renewed_at = -math.inf
                    return
                self._patch(lease, spec)
        except Conflict:
            return
        self._renewed_at = began

    def release(self) -> None:
        self._renewed_at = -math.inf
        lease = self._api.get(_PATH, _Lease)
        if lease.spec.holder_identity == self._identity:
            self._patch(lease, {"holderIdentity": ""})

    def _is_anothers(self, lease: _Lease) -> bool:
        # Clocks differ between nodes, so expiry counts from when we saw it change, not from its renewTime.
        if lease.metadata.resource_version != self._seen_version:
            self._seen_version, self._seen_at = lease.metadata.resource_version, self._clock()
        expired = self._clock() - self._seen_at > lease.spec.lease_duration_seconds
        return lease.spec.holder_identity not in ("", self._identity) and not expired

    def _patch(self, lease: _Lease, spec: object) -> None:
        self._api.patch(_PATH, {"metadata": {"resourceVersion": lease.metadata.resource_version}, "spec": spec}, _Lease)
