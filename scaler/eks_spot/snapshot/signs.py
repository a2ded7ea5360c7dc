"""Reading, from a snapshot's folder, what the scaler and the autoscaler say of themselves."""

from pathlib import Path

from eks_spot.files import reading
from eks_spot.kube import wire
from eks_spot.kube.autoscaler_report import read_report
from eks_spot.kube.autoscaler_status import read_status
from eks_spot.kube.lease import StoredLease, read_heartbeat
from eks_spot.kube.pause import read_pause
from eks_spot.listing import read_items
from eks_spot.model import keys
from eks_spot.model.signs import Signs
from eks_spot.snapshot import layout

# It is rewritten in every loop, and a back-off may end after this long.
_STALE_SECONDS = 300


def read_signs(folder: Path, now: float) -> Signs:
    """Of a folder that read_snapshot has taken."""
    signs, (path,) = Signs(), layout.present(folder, *layout.CLUSTER_NAMES)
    with reading(path):
        for item in read_items(path):
            with reading(f"{item.kind} {item.metadata.name}"):
                match item.kind, item.metadata.name:
                    case "Lease", keys.SCALER_LEASE:
                        signs = signs._replace(heartbeat=read_heartbeat(item.as_a(StoredLease)))
                    case "ConfigMap", keys.PAUSE_CONFIG_MAP:
                        signs = signs._replace(pause=read_pause(item.as_a(wire.ConfigMap)))
                    case "ConfigMap", keys.AUTOSCALER_STATUS_CONFIG_MAP:
                        signs = _with_autoscalers(signs, item.as_a(wire.ConfigMap), now)
    return signs


def _with_autoscalers(signs: Signs, config_map: wire.ConfigMap, now: float) -> Signs:
    status, report = read_status(config_map), read_report(config_map.data.get("status", ""))
    if status.at is not None and now - status.at > _STALE_SECONDS:
        return signs._replace(ailment=f"has made no loop for {(now - status.at) // 60:,.0f} minutes")
    if status.initializing:
        return signs._replace(ailment="has yet to make a loop, or sees no Ready node")
    if report is None:
        return signs
    backoffs = {name: each.backoff for name, each in report.groups.items() if each.backoff}
    return signs._replace(backoffs=backoffs, ailment="finds too many nodes unready to act" if report.unhealthy else "")
