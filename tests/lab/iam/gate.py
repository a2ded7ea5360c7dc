"""Stands before the lab's AWS, and refuses what a caller's role may not do. A key that is no role's may do anything."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from werkzeug.wrappers import Response

from tests.lab.cloud.events import ACCOUNT
from tests.lab.iam.calls import access_key_of, read_call, refusal
from tests.lab.iam.policies import Attempt, Decision, decide

# An update changes a policy first, and only then replaces or removes the pods that relied on it.
_ROLLOUT_SECONDS = 180


class Resource(NamedTuple):
    arn: str = "*"
    tags: Mapping = {}
    policies: tuple = ()


@dataclass
class _Session:
    name: str
    role_arn: str
    policies: Callable
    first_policies: list
    withdrawn_at: dict = field(default_factory=dict)
    """By action, when it was first refused one that it began with."""


class Gate:
    def __init__(self, groups, queue_policies=lambda name: ()):
        """`groups` gives each Auto Scaling group, with its tags as a dict."""
        self.problems = []
        """Refusals, but for those of a right that has only just been withdrawn; and what the lab cannot judge."""
        self._groups, self._queue_policies, self._sessions = groups, queue_policies, {}

    def admit(self, access_key, role_arn, policies):
        """`policies` gives the role's documents as they are at each call."""
        self._sessions[access_key] = _Session(access_key, role_arn, policies, policies())

    def refusal_of(self, request):
        """The reply to send in place of the service's, if any."""
        if not (session := self._sessions.get(access_key_of(request))):
            return None
        try:
            return self._judge(session, read_call(request))
        except NotImplementedError as gap:
            self._report(problem := f"The lab's IAM does not implement {gap}")
            return Response(problem, 501)

    def _judge(self, session, call):
        if not (resource := self._resource_of(call)):
            return None  # the service says that there is no such thing
        context = {
            "aws:ResourceTag/": resource.tags,
            "autoscaling:ResourceTag/": resource.tags if call.service == "autoscaling" else {},
            "aws:RequestedRegion": call.region,
            "aws:SecureTransport": "true",  # as it would be on AWS
        }
        attempt = Attempt(("AWS", session.role_arn), call.action, resource.arn, context)
        if (decision := decide([*session.policies(), *resource.policies], attempt)) is Decision.ALLOWED:
            return None
        message, now = _why_not(session, attempt, decision), time.monotonic()
        withdrawn = decide([*session.first_policies, *resource.policies], attempt) is Decision.ALLOWED
        if not withdrawn or now > session.withdrawn_at.setdefault(call.action, now) + _ROLLOUT_SECONDS:
            self._report(message)
        return refusal(call.service, message)

    def _resource_of(self, call):
        fields, place = call.fields, f"arn:aws:{call.service}:{call.region}:{ACCOUNT}"
        if call.service == "sqs" and "QueueUrl" in fields:
            name = fields["QueueUrl"].rpartition("/")[2]
            return Resource(f"{place}:{name}", policies=self._queue_policies(name))
        if call.action == "eks:DescribeNodegroup":
            return Resource(f"{place}:nodegroup/{fields['cluster']}/{fields['name']}/lab")
        if call.action.startswith(("autoscaling:Describe", "ec2:Describe", "ec2:GetInstanceTypes", "pricing:")):
            return Resource()
        if call.service == "autoscaling" and fields.keys() & {"AutoScalingGroupName", "InstanceId"}:
            found = (
                Resource(f"{place}:autoScalingGroup:lab:autoScalingGroupName/{group.name}", tags)
                for group, tags in self._groups()
                if _is_meant(group, fields)
            )
            return next(found, None)
        raise NotImplementedError(f"the resource of {call.action}")

    def _report(self, problem):
        if problem not in self.problems:
            self.problems.append(problem)


def _is_meant(group, fields):
    if "AutoScalingGroupName" in fields:
        return group.name == fields["AutoScalingGroupName"]
    return any(each.instance_id == fields["InstanceId"] for each in group.instance_states)


def _why_not(session, attempt, decision):
    user = f"arn:aws:sts::{ACCOUNT}:assumed-role/{session.role_arn.rpartition('/')[2]}/{session.name}"
    where = "" if attempt.resource == "*" else f" on resource: {attempt.resource}"
    why = f"because no identity-based policy allows the {attempt.action} action"
    why = "with an explicit deny" if decision is Decision.DENIED else why
    return f"User: {user} is not authorized to perform: {attempt.action}{where} {why}"
