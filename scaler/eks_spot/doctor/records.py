"""The ConfigMaps and the Lease that the autoscaler and the scaler keep, as an Examination holds them."""

from eks_spot.doctor.evidence import exemptions_in
from eks_spot.doctor.examination import Examination, Lease, PriorityMap, Status
from eks_spot.kube import wire
from eks_spot.kube.autoscaler_report import read_report
from eks_spot.kube.autoscaler_status import read_status
from eks_spot.kube.lease import StoredLease
from eks_spot.kube.priorities import is_the_users, read_priorities
from eks_spot.model import keys


def priority_map_of(config_map: wire.ConfigMap) -> PriorityMap:
    priorities = read_priorities(config_map)
    is_adopted = not is_the_users(config_map) and keys.DECLARED_TIERS not in config_map.metadata.annotations
    return PriorityMap(
        namespace=config_map.metadata.namespace,
        text=priorities.text,
        users_text=priorities.tiers if is_adopted else "",
        exempt_from=exemptions_in(config_map.metadata.annotations),
    )


def status_of(config_map: wire.ConfigMap, now: float) -> Status:
    status = read_status(config_map)
    return Status(
        namespace=config_map.metadata.namespace,
        name=config_map.metadata.name,
        age_seconds=None if status.at is None else round(now - status.at),
        initializing=status.initializing,
        report=read_report(config_map.data.get("status", "")),
    )


def lease_of(lease: StoredLease, now: float) -> Lease:
    renewed = lease.spec.renew_time
    age = round(now - wire.seconds(renewed)) if renewed else None
    return Lease(is_held=bool(lease.spec.holder_identity), age_seconds=age)


def status_names(examination: Examination) -> set[str]:
    return {keys.AUTOSCALER_STATUS_CONFIG_MAP, *(each.status_map for each in examination.autoscalers)} - {""}
