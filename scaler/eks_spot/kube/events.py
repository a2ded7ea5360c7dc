"""Kubernetes events, which `kubectl describe` shows on the nodes and pods that are moved."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime

from eks_spot.controller.actions import Announce
from eks_spot.kube import wire
from eks_spot.kube.api import Api
from eks_spot.model import keys
from eks_spot.model.errors import Conflict

_LONGEST_MESSAGE = 1024


def record_event(api: Api, notice: Announce) -> None:
    """Its name comes from its subject, reason and time, so that a repeat is refused."""
    namespace, _, name = notice.name.rpartition("/")
    digest = hashlib.sha256(f"{notice.uid} {notice.reason} {notice.at}".encode()).hexdigest()[:24]
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    subject = {"apiVersion": "v1", "kind": notice.kind, "namespace": namespace, "name": name, "uid": notice.uid}
    event = {
        "metadata": {"name": f"{keys.SCALER}.{digest}"},
        "involvedObject": subject,
        "type": "Warning" if notice.warning else "Normal",
        "reason": notice.reason,
        "message": notice.message[:_LONGEST_MESSAGE],
        "source": {"component": keys.SCALER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    with suppress(Conflict):
        api.create(f"/api/v1/namespaces/{namespace or 'default'}/events", event, wire.Present)
