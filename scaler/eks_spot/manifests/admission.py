"""RBAC cannot narrow a patch to some fields. This policy narrows the scaler's to releasing a pod and taking it back."""

from eks_spot.manifests.objects import Manifest, new_object
from eks_spot.model import keys

_API_VERSION = "admissionregistration.k8s.io/v1"
_HASH, _RELEASED = f"'{keys.TEMPLATE_HASH_LABEL}'", f"'{keys.RELEASED}'"


def pod_update_policy(account: str) -> list[Manifest]:
    """With its binding."""
    name, user = f"{account}-pod-updates", f"system:serviceaccount:{keys.NAMESPACE}:{account}"
    variables = {
        "labels": "object.metadata.?labels.orValue({})",
        "oldLabels": "oldObject.metadata.?labels.orValue({})",
        "annotations": "object.metadata.?annotations.orValue({})",
        "oldAnnotations": "oldObject.metadata.?annotations.orValue({})",
    }
    released, was_released = f"{_RELEASED} in variables.annotations", f"{_RELEASED} in variables.oldAnnotations"
    hashed, was_hashed = f"{_HASH} in variables.labels", f"{_HASH} in variables.oldLabels"
    same_hash = f"variables.labels[{_HASH}] == variables.oldLabels[{_HASH}]"
    refusals = {
        "change a pod's spec": "object.spec == oldObject.spec",
        "change a pod's finalizers, owners or generated name": " && ".join(
            f"object.metadata.?{field} == oldObject.metadata.?{field}"
            for field in ("finalizers", "ownerReferences", "generateName")
        ),
        f"change any label but {keys.TEMPLATE_HASH_LABEL}": _same_but(
            [keys.TEMPLATE_HASH_LABEL], "labels", "oldLabels"
        ),
        f"change any annotation but {keys.RELEASED} and those that go with it": (
            f"({released} || {was_released}) ? "
            f"({_same_but([keys.RELEASED, *keys.UNPRUNED], 'annotations', 'oldAnnotations')}) : "
            "variables.annotations == variables.oldAnnotations"
        ),
        f"change {keys.TEMPLATE_HASH_LABEL}, except to release a pod or take it back": (
            f"{was_hashed} ? ({hashed} ? {same_hash} : {released}) : (!({hashed}) || {was_released})"
        ),
        f"release a pod that has no {keys.TEMPLATE_HASH_LABEL}": f"!({released}) || {was_released} || {was_hashed}",
    }
    updates = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [updates]},
        "matchConditions": [{"name": "by-the-scaler", "expression": f"request.userInfo.username == '{user}'"}],
        "variables": [{"name": variable, "expression": expression} for variable, expression in variables.items()],
        "validations": [
            {"expression": holds, "message": f"the scaler may not {what}", "reason": "Forbidden"}
            for what, holds in refusals.items()
        ],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        new_object(_API_VERSION, "ValidatingAdmissionPolicy", name, account, spec=policy),
        new_object(_API_VERSION, "ValidatingAdmissionPolicyBinding", name, account, spec=binding),
    ]


def _same_but(names: list[str], new: str, old: str) -> str:
    new, old = f"variables.{new}", f"variables.{old}"
    exempt = f"k in {names}"
    return f"{new}.all(k, {exempt} || (k in {old} && {old}[k] == {new}[k])) && {old}.all(k, {exempt} || k in {new})"
