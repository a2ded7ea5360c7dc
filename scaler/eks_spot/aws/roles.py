"""The role of a pod, and what the IAM policy simulator says that it may do."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from eks_spot.aws.session import ATTENDED, Session, aws_errors

# IAM's rate limits are low, and shared by the whole account.
_AT_ONCE = 3


class Attempt(NamedTuple):
    actions: Sequence[str]
    resource: str = "*"
    tags: Mapping[str, str] = {}


class Refusal(NamedTuple):
    action: str
    doubt: str
    """Why a real call might be allowed all the same."""


def associated_role(session: Session, cluster: str, namespace: str, account: str) -> str:
    """Through Pod Identity. Empty if it has none."""
    with aws_errors():
        eks = session.client("eks", config=ATTENDED)
        found = eks.list_pod_identity_associations(clusterName=cluster, namespace=namespace, serviceAccount=account)
        for each in found["associations"]:
            whole = eks.describe_pod_identity_association(clusterName=cluster, associationId=each["associationId"])
            return str(whole["association"].get("targetRoleArn") or whole["association"]["roleArn"])
    return ""


def simulate(session: Session, role: str, attempts: Sequence[Attempt]) -> list[list[Refusal]]:
    """For each attempt, the actions that are not allowed."""

    def refusals(attempt: Attempt) -> list[Refusal]:
        service = attempt.actions[0].partition(":")[0]
        tags = {
            f"{prefix}:ResourceTag/{key}": value for prefix in ("aws", service) for key, value in attempt.tags.items()
        }
        entries = [
            {"ContextKeyName": key, "ContextKeyValues": [value], "ContextKeyType": "string"}
            for key, value in {"aws:RequestedRegion": session.region_name, **tags}.items()
        ]
        asked: dict[str, Any] = {
            "PolicySourceArn": role,
            "ActionNames": list(attempt.actions),
            "ResourceArns": [attempt.resource],
            "ContextEntries": entries,
        }
        pages = iam.get_paginator("simulate_principal_policy").paginate(**asked)
        results = (each for page in pages for each in page["EvaluationResults"] if each["EvalDecision"] != "allowed")
        return [Refusal(each["EvalActionName"], next(_doubts(each), "")) for each in results]

    with aws_errors(), ThreadPoolExecutor(_AT_ONCE) as pool:
        iam = session.client("iam", config=ATTENDED)
        return list(pool.map(refusals, attempts))


def _doubts(result: Mapping[str, Any]) -> Iterator[str]:
    if not result.get("OrganizationsDecisionDetail", {}).get("AllowedByOrganizations", True):
        yield "a service control policy, whose conditions the simulator does not always follow"
    for part in (result, *result.get("ResourceSpecificResults", ())):
        # A tag that was not given is one that the resource lacks.
        yield from (
            f"the condition key {key}" for key in part.get("MissingContextValues", ()) if "ResourceTag/" not in key
        )
