"""Leader election: of the replicas, only the holder of the Lease acts."""

import math
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import msgspec
from msgspec import field

from eks_spot.kube import wire
from eks_spot.kube.api import Api, NotFound
from eks_spot.model import keys
from eks_spot.model.errors import Conflict
from eks_spot.model.signs import Bulletin, Heartbeat

RENEW_SECONDS = 3
# The holder stops acting well before anyone may take over: one AWS call can still be under way.
_TRUSTED_SECONDS = 15
_DURATION_SECONDS = 30
_COLLECTION = f"/apis/coordination.k8s.io/v1/namespaces/{keys.NAMESPACE}/leases"
_PATH = f"{_COLLECTION}/{keys.SCALER_LEASE}"


class _Spec(wire.Wire):
    holder_identity: str = ""
    lease_duration_seconds: int = _DURATION_SECONDS
    renew_time: datetime | None = None


class StoredLease(wire.Object):
    spec: _Spec = field(default_factory=_Spec)


def stored_lease(api: Api) -> StoredLease | None:
    try:
        return api.get(_PATH, StoredLease)
    except NotFound:
        return None


def read_heartbeat(lease: StoredLease) -> Heartbeat:
    spec = lease.spec
    try:
        bulletin = msgspec.json.decode(lease.metadata.annotations.get(keys.BULLETIN, "{}"), type=Bulletin)
    except msgspec.DecodeError:
        bulletin = Bulletin()
    renewed_at = wire.seconds(spec.renew_time) if spec.renew_time else None
    return Heartbeat(spec.holder_identity, renewed_at, spec.lease_duration_seconds, bulletin)


class Lease:
    def __init__(self, api: Api, identity: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._api, self._identity, self._clock = api, identity, clock
        self._renewed_at = -math.inf
        self._seen_version, self._seen_at = "", 0.0

    @property
    def held(self) -> bool:
        return self._clock() - self._renewed_at < _TRUSTED_SECONDS

    def renew(self, bulletin: Bulletin | None = None) -> None:
        """Takes the Lease if it is free or has run out, and extends it if it is ours."""
        began = self._clock()
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": _DURATION_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        posted = {"annotations": {keys.BULLETIN: msgspec.json.encode(bulletin).decode()}} if bulletin else {}
        try:
            try:
                lease = self._api.get(_PATH, StoredLease)
            except NotFound:
                self._api.create(
                    _COLLECTION, {"metadata": {"name": keys.SCALER_LEASE, **posted}, "spec": spec}, StoredLease
                )
            else:
                if self._is_anothers(lease):
                    self._renewed_at = -math.inf
                    return
                self._patch(lease, spec, posted)
        except Conflict:
            return
        self._renewed_at = began

    def release(self) -> None:
        self._renewed_at = -math.inf
        lease = self._api.get(_PATH, StoredLease)
        if lease.spec.holder_identity == self._identity:
            self._patch(lease, {"holderIdentity": ""}, {})

    def _is_anothers(self, lease: StoredLease) -> bool:
        # Clocks differ between nodes, so expiry counts from when we saw it change, not from its renewTime.
        if lease.metadata.resource_version != self._seen_version:
            self._seen_version, self._seen_at = lease.metadata.resource_version, self._clock()
        expired = self._clock() - self._seen_at > lease.spec.lease_duration_seconds
        return lease.spec.holder_identity not in ("", self._identity) and not expired

    def _patch(self, lease: StoredLease, spec: object, metadata: Mapping[str, object]) -> None:
        metadata = {**metadata, "resourceVersion": lease.metadata.resource_version}
        self._api.patch(_PATH, {"metadata": metadata, "spec": spec}, StoredLease)
