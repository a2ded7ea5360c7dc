"""RBAC cannot narrow a right to some pods or fields, so admission policies narrow the scaler's.

It may release a pod and take it back, delay the scale-up for a pending pod, and delete a pod that has a node.
"""

from collections.abc import Mapping

from eks_spot.manifests.objects import Manifest, new_object
from eks_spot.model import keys

_API_VERSION = "admissionregistration.k8s.io/v1"
_HASH, _RELEASED = f"'{keys.TEMPLATE_HASH_LABEL}'", f"'{keys.RELEASED}'"
_HAS_NODE = "oldObject.spec.?nodeName.orValue('') != ''"


def pod_policies(account: str) -> list[Manifest]:
    """With their bindings."""
    return [*_updates(account), *_deletions(account)]


def _updates(account: str) -> list[Manifest]:
    variables = {
        "labels": "object.metadata.?labels.orValue({})",
        "oldLabels": "oldObject.metadata.?labels.orValue({})",
        "annotations": "object.metadata.?annotations.orValue({})",
        "oldAnnotations": "oldObject.metadata.?annotations.orValue({})",
    }
    released, was_released = f"{_RELEASED} in variables.annotations", f"{_RELEASED} in variables.oldAnnotations"
    hashed, was_hashed = f"{_HASH} in variables.labels", f"{_HASH} in variables.oldLabels"
    same_hash = f"variables.labels[{_HASH}] == variables.oldLabels[{_HASH}]"
    own_annotation = (
        f"(k in {[keys.RELEASED, *keys.UNPRUNED]} && ({released} || {was_released})) || "
        f"(k == '{keys.SCALE_UP_DELAY}' && !({_HAS_NODE}))"
    )
    refusals = {
        "change a pod's spec": "object.spec == oldObject.spec",
        "change a pod's finalizers, owners or generated name": " && ".join(
            f"object.metadata.?{field} == oldObject.metadata.?{field}"
            for field in ("finalizers", "ownerReferences", "generateName")
        ),
        f"change any label but {keys.TEMPLATE_HASH_LABEL}": _same_but(f"k == {_HASH}", "labels", "oldLabels"),
        "change any annotation but those of a release, and a pending pod's scale-up delay": _same_but(
            own_annotation, "annotations", "oldAnnotations"
        ),
        f"change {keys.TEMPLATE_HASH_LABEL}, except to release a pod or take it back": (
            f"{was_hashed} ? ({hashed} ? {same_hash} : {released}) : (!({hashed}) || {was_released})"
        ),
        f"release a pod that has no {keys.TEMPLATE_HASH_LABEL}": f"!({released}) || {was_released} || {was_hashed}",
    }
    return _policy(account, "UPDATE", variables, refusals)


def _deletions(account: str) -> list[Manifest]:
    # An eviction is admitted as the creation of pods/eviction, so this never sees one.
    return _policy(account, "DELETE", {}, {"delete a pod that has no node": _HAS_NODE})


def _policy(account: str, operation: str, variables: Mapping[str, str], refusals: Mapping[str, str]) -> list[Manifest]:
    name, user = f"{account}-pod-{operation.lower()}s", f"system:serviceaccount:{keys.NAMESPACE}:{account}"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": ["pods"]}
    named = [{"name": variable, "expression": expression} for variable, expression in variables.items()]
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "by-the-scaler", "expression": f"request.userInfo.username == '{user}'"}],
        **({"variables": named} if named else {}),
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


def _same_but(exempt: str, new: str, old: str) -> str:
    new, old = f"variables.{new}", f"variables.{old}"
    return f"{new}.all(k, {exempt} || (k in {old} && {old}[k] == {new}[k])) && {old}.all(k, {exempt} || k in {new})"
