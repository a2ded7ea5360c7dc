"""Rules about instances that were asked for and have not become nodes."""

from collections.abc import Iterator

from eks_spot.doctor.checks.check import Check, Found, Results, age_text, of_groups
from eks_spot.doctor.checks.rights import DENIAL
from eks_spot.doctor.evidence import Evidence, SeenGroup
from eks_spot.doctor.examination import Topic
from eks_spot.monitoring.unjoined import LIKELY_CAUSES, OVERDUE_SECONDS
from eks_spot.rules.mistake import Fault, Mistake, NotChecked

INSTANCE_NOT_JOINED = Mistake(
    "instance-not-joined",
    "An instance that has run for ten minutes with no Node; a warning if its age is not known",
    "It costs money and holds no pod. The autoscaler ends it after 15 minutes, and asks for another like it.",
    broken=True,
)
LAUNCH_FAILING = Mistake(
    "launch-failing",
    "A group that the autoscaler has backed off from",
    "A spot shortage passes, but a quota or a broken launch template does not.",
)


def instance_not_joined(group: SeenGroup, evidence: Evidence) -> Iterator[Found]:
    evidence.need(Topic.NODES)
    is_long = any(report.long_unregistered for name, report in evidence.group_reports if name == group.name)
    for instance in (each for each in group.model.members if each.id not in evidence.cluster.node_of_instance):
        if not evidence.knows(Topic.LAUNCH_TIMES) and instance.state == "InService":
            since, mild = ("long after its launch", False) if is_long else ("and may still be booting", True)
        elif (age := evidence.examination.unjoined.get(instance.id, 0)) >= OVERDUE_SECONDS:
            since, mild = f"{age_text(age)} after its launch", False
        else:
            continue
        fault = Fault(
            f"has the instance {instance.id}, which has no Node {since}",
            f"read its boot log. Likely causes: {LIKELY_CAUSES}",
        )
        command = evidence.aws("ec2", "get-console-output", "--latest", "--output=text", f"--instance-id={instance.id}")
        yield Found(group.subject, fault, command, mild)


def launch_failing(evidence: Evidence) -> Results:
    for name, report in evidence.group_reports:
        if report.backoff and not DENIAL.search(report.backoff):
            fault = Fault(f"has failed to grow: {report.backoff}", "if that lasts, read its activities")
            which = f"--auto-scaling-group-name={name}"
            yield Found(f"group {name}", fault, evidence.aws("autoscaling", "describe-scaling-activities", which))
    evidence.need(Topic.STATUS)
    if not any(each.report for each in evidence.examination.statuses):
        raise NotChecked("no autoscaler has written a status that can be read")


CHECKS = (Check(INSTANCE_NOT_JOINED, of_groups(instance_not_joined)), Check(LAUNCH_FAILING, launch_failing))
