"""Looking at a queue without taking a message from it."""

from typing import NamedTuple

from eks_spot.aws.session import ATTENDED, Session, aws_errors, error_code
from eks_spot.model.errors import Unavailable

_ABSENT = ("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist")


class QueueState(NamedTuple):
    arn: str
    waiting: int
    """Messages that no reader has taken."""


def queue_state(session: Session, url: str) -> QueueState | None:
    """None if there is no such queue."""
    try:
        with aws_errors():
            found = session.client("sqs", config=ATTENDED).get_queue_attributes(
                QueueUrl=url, AttributeNames=["QueueArn", "ApproximateNumberOfMessages"]
            )["Attributes"]
    except Unavailable as error:
        if error_code(error) in _ABSENT:
            return None
        raise
    return QueueState(found["QueueArn"], int(found["ApproximateNumberOfMessages"]))


def is_fed(session: Session, queue_arn: str) -> bool:
    """Whether a rule that is enabled sends to it, on the default bus, where AWS's own events arrive."""
    with aws_errors():
        events = session.client("events", config=ATTENDED)
        rules = events.list_rule_names_by_target(TargetArn=queue_arn)["RuleNames"]
        return any(events.describe_rule(Name=name)["State"] != "DISABLED" for name in rules)
