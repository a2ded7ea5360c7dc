"""From an EventBridge event to the notices in it."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import msgspec
from msgspec import Struct, field

from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.notices import Cause, Notice

_WARNING_SECONDS = 120
# No instance outlives its warning by this much, so an event that is older when it is queued was made by hand.
_PLAUSIBLE_AGE_SECONDS = 900
_WARNINGS = ("EC2 Spot Instance Interruption Warning", "EC2 Capacity Reservation Instance Interruption Warning")
_MAINTENANCE = ("EC2", "scheduledChange")
_STATES = {
    "stopping": Cause.STOPPED,
    "stopped": Cause.STOPPED,
    "shutting-down": Cause.TERMINATED,
    "terminated": Cause.TERMINATED,
}


class _Entity(Struct, rename="camel"):
    entity_value: str = ""
    status: str = ""


class _Detail(Struct, rename="camel"):
    instance_id: str = field(default="", name="instance-id")
    state: str = ""
    hooked_instance_id: str = field(default="", name="EC2InstanceId")
    hook: str = field(default="", name="LifecycleHookName")
    service: str = ""
    event_type_category: str = ""
    status_code: str = ""
    start_time: str = ""
    affected_entities: tuple[_Entity, ...] = ()


class _Event(Struct, rename="kebab"):
    source: str = ""
    detail_type: str = ""
    time: datetime | None = None
    resources: tuple[str, ...] = ()
    detail: _Detail = field(default_factory=_Detail)


def read_notices(body: str, sent_at: float, read_at: float) -> list[Notice]:
    """None for an event of another kind, or for the test message that a hook sends."""
    try:
        event = msgspec.json.decode(body, type=_Event)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"it is not an EventBridge event: {error}") from error
    detail, at = event.detail, _seconds(event.time) if event.time else sent_at
    if not 0 <= sent_at - at <= _PLAUSIBLE_AGE_SECONDS:
        at = sent_at
    match event.source, event.detail_type:
        case "aws.ec2", kind if kind in _WARNINGS:
            return [Notice(Cause.RECLAIM, detail.instance_id, at, at + _WARNING_SECONDS, read_at)]
        case "aws.ec2", "EC2 Instance Rebalance Recommendation":
            return [Notice(Cause.REBALANCE, detail.instance_id, at, None, read_at)]
        case "aws.ec2", "EC2 Instance State-change Notification" if detail.state in _STATES:
            return [Notice(_STATES[detail.state], detail.instance_id, at, at, read_at)]
        case "aws.autoscaling", "EC2 Instance-terminate Lifecycle Action" if detail.hook == keys.TERMINATION_HOOK:
            return [Notice(Cause.HOOK, detail.hooked_instance_id, at, at + keys.TERMINATION_HOOK_SECONDS, read_at)]
        case "aws.health", "AWS Health Event" if (detail.service, detail.event_type_category) == _MAINTENANCE:
            entities = detail.affected_entities or tuple(map(_Entity, event.resources))
            return [_maintenance(entity, detail, at, read_at) for entity in entities]
    return []


def _maintenance(entity: _Entity, detail: _Detail, at: float, read_at: float) -> Notice:
    instance_id = entity.entity_value.rpartition("/")[2]
    if detail.status_code == "closed" or entity.status == "RESOLVED":
        return Notice(Cause.CALLED_OFF, instance_id, at, None, read_at)
    try:
        start = _seconds(parsedate_to_datetime(detail.start_time))
    except (ValueError, OverflowError):
        start = 0
    # Health repeats an event that is open. One that has begun, and left the node standing, forces nothing.
    return Notice(Cause.MAINTENANCE, instance_id, at, start if start > at else None, read_at)


def _seconds(time: datetime) -> float:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
