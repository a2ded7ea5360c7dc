"""Rules about who drains a node that AWS takes."""

from itertools import combinations

from eks_spot.doctor.checks.check import Check, Found, Results, each_of, logs_of
from eks_spot.doctor.evidence import Evidence, SeenGroup
from eks_spot.doctor.examination import Controller, Topic
from eks_spot.model import keys
from eks_spot.model.errors import listed
from eks_spot.rules.mistake import Fault, Mistake, NotChecked

UNREAD_QUEUE = Mistake(
    "unread-queue",
    "A queue that is absent, has messages waiting, has two readers, or is fed by no rule",
    "A notice that its reader never gets is a node that ends undrained.",
    broken=True,
)
SECOND_TERMINATION_HANDLER = Mistake(
    "second-termination-handler",
    "aws-node-termination-handler beside a scaler that handles interruptions, or twice",
    "One evicts at once, while the other still waits for room or for a successor.",
)
NO_TERMINATION_HANDLER = Mistake(
    "no-termination-handler",
    "A self-managed spot group, or the scaler's hook, with nothing to drain for it",
    "Its pods are killed with no warning, and replaced only once the node is seen to be gone.",
)


def unread_queue(evidence: Evidence) -> Results:
    examination = evidence.examination
    controllers = {str(each.id): each for each in (*examination.termination_handlers, *examination.scalers)}
    for queue in examination.queues:
        reader, *others = queue.readers
        if others:
            problem = f"shares its queue with {listed(others)}, and each message reaches only one"
            yield Found(reader, Fault(problem, "give each a queue and a rule of its own"))
        if not queue.exists:
            yield Found(reader, Fault("is given a queue that does not exist", "make it, or correct its URL"))
        if queue.waiting:
            fault = Fault(f"leaves its queue unread, with {queue.waiting:,} waiting", "look in its log for the cause")
            yield Found(reader, fault, logs_of(controllers[reader]) if reader in controllers else ())
        if not queue.is_fed:
            remedy = "make or enable a rule for EC2's interruption warnings, with the queue as its target"
            yield Found(reader, Fault("reads a queue that no EventBridge rule feeds", remedy))
        if queue.unknown:
            yield NotChecked(queue.unknown)
    evidence.need(Topic.CONTROLLERS)


def second_termination_handler(evidence: Evidence) -> Results:
    handlers = evidence.examination.termination_handlers
    for one, other in combinations(handlers, 2):
        # The chart has a DaemonSet for each operating system.
        if not (one.kind == other.kind == "DaemonSet" and one.namespace == other.namespace):
            yield Found(str(one.id), Fault(f"and {other.id} both drain a node that AWS takes", "remove one"))
    for handler in handlers:
        for scaler in _draining_scalers(evidence):
            remedy = "remove it, or run the scaler with no queue (interruption_queue=False)"
            yield Found(
                str(handler.id), Fault(f"and the scaler of {scaler.id} both drain a node that AWS takes", remedy)
            )
    evidence.need(Topic.CONTROLLERS)


def no_termination_handler(evidence: Evidence) -> Results:
    def judge(group: SeenGroup) -> list[Found]:
        if keys.TERMINATION_HOOK in evidence.examination.hooks.get(group.name, ()):
            problem = f"has the hook {keys.TERMINATION_HOOK}, which nothing completes"
            return [
                Found(group.subject, Fault(problem, "run the scaler in mode on with its queue, or remove the hook"))
            ]
        # EKS drains a managed group, and a pool's owner has chosen the scaler's mode.
        is_chosen = group.model.pool and not any(each.acts for each in evidence.scalers)
        if group.is_managed or is_chosen or evidence.examination.termination_handlers or not group.buys_spot:
            return []
        remedy = "run the scaler in mode on with its queue, or aws-node-termination-handler"
        return [Found(group.subject, Fault("buys spot, and nothing drains its nodes when AWS takes them", remedy))]

    if not _draining_scalers(evidence):
        yield from each_of(evidence.groups, judge)


def _draining_scalers(evidence: Evidence) -> list[Controller]:
    return [each for each in evidence.scalers if each.acts and each.has_queue]


CHECKS = (
    Check(UNREAD_QUEUE, unread_queue),
    Check(SECOND_TERMINATION_HANDLER, second_termination_handler),
    Check(NO_TERMINATION_HANDLER, no_termination_handler),
)
