"""Rules about what the autoscaler and the scaler may do."""

import re
from collections.abc import Callable, Iterator

from eks_spot.doctor.checks.check import Check, Found, Results, each_of
from eks_spot.doctor.evidence import Evidence
from eks_spot.doctor.examination import BY_HAND, Entitled, Rights, Scaler, Topic
from eks_spot.rules import rights
from eks_spot.rules.mistake import Fault, Mistake, NotChecked

MISSING_KUBERNETES_RIGHTS = Mistake(
    "missing-kubernetes-rights",
    "A right that the autoscaler or the scaler needs, and an access review denies",
    "Without the right to list one kind, neither ever starts its loop.",
    broken=True,
)
MISSING_AWS_RIGHTS = Mistake(
    "missing-aws-rights",
    "An action that IAM's simulator denies to their roles, or that the autoscaler reports as denied",
    "The call may be a rare one, and first fail in a spot shortage or an interruption.",
    broken=True,
)

DENIAL = re.compile(r"not authorized to perform|AccessDenied|UnauthorizedOperation")
_MOST_SHOWN = 12
_AS_PRINTED = "`eks-spot manifests` prints all that it needs"


def missing_kubernetes_rights(evidence: Evidence) -> Results:
    def judge(controller: Entitled) -> Iterator[Found]:
        remedy = f"grant that to the service account {controller.namespace}/{controller.service_account}"
        return _denied(controller, controller.kubernetes_rights, "", remedy)

    return _of_controllers(evidence, judge)


def missing_aws_rights(evidence: Evidence) -> Results:
    def judge(controller: Entitled) -> Iterator[Found]:
        known = controller.aws_rights
        return _denied(controller, known, "call ", f"allow that to {known.role if known else ''}")

    for name, report in evidence.group_reports:
        if DENIAL.search(report.backoff):
            fault = Fault(f"cannot be grown: {report.backoff}", "allow the action to the role that this names")
            yield Found(f"group {name}", fault)
    yield from _of_controllers(evidence, judge)
    evidence.need(Topic.GROUPS)


def unscoped_scaling_rights(evidence: Evidence) -> Results:
    def judge(controller: Entitled) -> Iterator[Found]:
        if not (known := controller.aws_rights) or not known.role:
            raise _unknown(controller, known)
        if known.unscoped:
            yield Found(f"role {known.role}", rights.unscoped(known.unscoped, evidence.name))

    return _of_controllers(evidence, judge)


def _of_controllers(evidence: Evidence, judge: Callable[[Entitled], Iterator[Found]]) -> Results:
    yield from each_of(evidence.running_autoscalers, judge)
    yield from each_of(evidence.scalers, judge)
    evidence.need_autoscaler()


def _denied(controller: Entitled, known: Rights | None, verb: str, remedy: str) -> Iterator[Found]:
    if known and (denied := known.denied):
        shown = [*denied[:_MOST_SHOWN], *([f"and {len(denied) - _MOST_SHOWN} more"] if denied[_MOST_SHOWN:] else [])]
        who = "a scaler" if isinstance(controller, Scaler) else "an autoscaler"
        problem = f"runs {who} that may not {verb}{', '.join(shown)}"
        yield Found(str(controller.id), Fault(problem, f"{remedy}. {_AS_PRINTED}"))
    if not known or known.unknown:
        raise _unknown(controller, known)


def _unknown(controller: Entitled, known: Rights | None) -> NotChecked:
    return NotChecked(f"{controller.id}: {known.unknown}" if known else BY_HAND)


CHECKS = (
    Check(MISSING_KUBERNETES_RIGHTS, missing_kubernetes_rights),
    Check(MISSING_AWS_RIGHTS, missing_aws_rights),
    Check(rights.UNSCOPED_SCALING_RIGHTS, unscoped_scaling_rights),
)
