"""Who may assume a role: a node, or the pods of one service account."""

from collections.abc import Mapping, Sequence

from eks_spot.manifests.objects import Manifest
from eks_spot.model import keys

IRSA_AUDIENCE = "sts.amazonaws.com"


def node_trust() -> Manifest:
    return _trust({"Service": "ec2.amazonaws.com"}, ["sts:AssumeRole"])


def pod_identity_trust() -> Manifest:
    return _trust({"Service": "pods.eks.amazonaws.com"}, ["sts:AssumeRole", "sts:TagSession"])


def irsa_trust(oidc_provider_arn: str, service_account: str) -> Manifest:
    issuer, subject = issuer_of(oidc_provider_arn), f"system:serviceaccount:{keys.NAMESPACE}:{service_account}"
    condition = {"StringEquals": {f"{issuer}:sub": subject, f"{issuer}:aud": IRSA_AUDIENCE}}
    return _trust({"Federated": oidc_provider_arn}, ["sts:AssumeRoleWithWebIdentity"], Condition=condition)


def issuer_of(oidc_provider_arn: str) -> str:
    """Without https://."""
    return oidc_provider_arn.partition("/")[2]


def name_irsa_role(manifest: Manifest, role_arn: object) -> None:
    """Changes a ServiceAccount or a Deployment in place, and no other kind."""
    # Only the account's annotation counts. The pods' restarts them when their way to credentials changes.
    if manifest["kind"] in ("ServiceAccount", "Deployment"):
        annotated = manifest["spec"]["template"] if manifest["kind"] == "Deployment" else manifest
        annotated["metadata"].setdefault("annotations", {})[keys.IRSA_ROLE] = role_arn


def _trust(principal: Mapping[str, str], actions: Sequence[str], **more: object) -> Manifest:
    statement = {"Effect": "Allow", "Principal": principal, "Action": actions, **more}
    return {"Version": "2012-10-17", "Statement": [statement]}
