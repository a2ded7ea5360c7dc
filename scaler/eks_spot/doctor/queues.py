"""The state of the queues that the controllers are given. No name or address of one is recorded."""

import time

from eks_spot.aws.queue_state import is_fed, queue_state
from eks_spot.aws.session import Session, error_code
from eks_spot.doctor.controllers import Controllers
from eks_spot.doctor.examination import Queue
from eks_spot.model.errors import Unavailable

# A reader's long poll takes a message at once, so one that is seen twice has no reader.
SECOND_LOOK_SECONDS = 3


def examine_queues(session: Session, controllers: Controllers) -> tuple[list[Queue], dict[str, str]]:
    """With the ARN of each reader's queue."""
    queues, arns = [], dict[str, str]()
    for name, readers in controllers.queue_readers.items():
        queues.append(queue := Queue(readers=tuple(readers)))
        if url := controllers.queue_urls.get(name):
            arns |= dict.fromkeys(readers, _look_at(session, url, queue))
    return queues, arns


def _look_at(session: Session, url: str, queue: Queue) -> str:
    arn, call = "", "sqs:GetQueueAttributes"
    try:
        if not (first := queue_state(session, url)):
            queue.exists = False
            return ""
        arn = first.arn
        if first.waiting:
            time.sleep(SECOND_LOOK_SECONDS)
            queue.waiting = min(first.waiting, (queue_state(session, url) or first).waiting)
        call = "events:ListRuleNamesByTarget or events:DescribeRule"
        queue.is_fed = is_fed(session, arn)
    except Unavailable as error:
        queue.unknown = f"{call} failed with {error_code(error) or 'no answer'}"
    return arn
