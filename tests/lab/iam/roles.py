"""The role that a pod gets, through Pod Identity or IRSA, and that role's policies. Both are read from moto."""

import json
from typing import NamedTuple

from tests.lab.cloud import backends
from tests.lab.iam.policies import Attempt, Decision, decide

ROLE_ANNOTATION = "eks.amazonaws.com/role-arn"
_AUDIENCE_ANNOTATION, _AUDIENCE = "eks.amazonaws.com/audience", "sts.amazonaws.com"


class NoCredentials(Exception):
    pass


class Injected(NamedTuple):
    """What EKS's webhook finds as a pod is created. Later changes do not reach that pod."""

    account: dict
    """The service account's metadata."""
    association: dict | None


def injected(eks, account):
    associations = list(eks.children["pod-identity-associations"].values())
    named = account["namespace"], account["name"]
    matching = (each for each in associations if (each["namespace"], each["serviceAccount"]) == named)
    return Injected(account, next(matching, None))


def assumed_role(eks, pod):
    """The ARN of the role of a pod, given as `injected` returned it. An association wins over an annotation."""
    if pod.association:
        return _through_pod_identity(eks, pod.association)
    if ROLE_ANNOTATION in pod.account.get("annotations", {}):
        return _through_irsa(pod.account)
    raise NoCredentials(f"{pod.account['name']} had no Pod Identity association or {ROLE_ANNOTATION} as its pod began")


def policies_of(role_arn):
    if not (role := _role(role_arn)):
        return []
    if role.permissions_boundary_arn:
        raise NotImplementedError(f"the permissions boundary of {role.name}")
    managed = (version for each in role.managed_policies.values() for version in each.versions if version.is_default)
    return [json.loads(text) for text in (*role.policies.values(), *(each.document for each in managed))]


def _through_pod_identity(eks, association):
    if "eks-pod-identity-agent" not in eks.children["addons"]:
        raise NoCredentials("the add-on eks-pod-identity-agent is not installed")
    cluster = backends.eks().clusters[association["clusterName"]]
    tags = {
        "eks-cluster-arn": cluster.arn,
        "eks-cluster-name": cluster.name,
        "kubernetes-namespace": association["namespace"],
        "kubernetes-service-account": association["serviceAccount"],
    }
    tags = {} if association["disableSessionTags"] else tags
    context = {"aws:RequestTag/": tags, "aws:SourceAccount": backends.ACCOUNT, "aws:SourceArn": cluster.arn}
    for action in ("sts:AssumeRole", *(["sts:TagSession"] if tags else [])):
        _check_trust(Attempt(("Service", "pods.eks.amazonaws.com"), action, association["roleArn"], context))
    return association["roleArn"]


def _through_irsa(account):
    annotations = account["annotations"]
    audience, role_arn = annotations.get(_AUDIENCE_ANNOTATION, _AUDIENCE), annotations[ROLE_ANNOTATION]
    # The lab's one control plane is every cluster's, and moto gives them all one issuer.
    issuers = {each.identity["oidc"]["issuer"].removeprefix("https://") for each in backends.eks().clusters.values()}
    provider = next((each for each in backends.iam().open_id_providers.values() if each.url in issuers), None)
    if not provider:
        raise NoCredentials(f"IAM has no OpenID Connect provider for {', '.join(issuers)}")
    if audience not in provider.client_id_list:
        raise NoCredentials(f"{provider.arn} lacks the client id {audience}")
    subject = f"system:serviceaccount:{account['namespace']}:{account['name']}"
    context = {f"{provider.url}:aud": audience, f"{provider.url}:sub": subject}
    _check_trust(Attempt(("Federated", provider.arn), "sts:AssumeRoleWithWebIdentity", role_arn, context))
    return role_arn


def _check_trust(attempt):
    if not (role := _role(attempt.resource)):
        raise NoCredentials(f"there is no role {attempt.resource}")
    if decide([json.loads(role.assume_role_policy_document)], attempt) is not Decision.ALLOWED:
        raise NoCredentials(
            f"{role.name} does not trust {attempt.principal[1]} with {attempt.action}: {attempt.context}"
        )


def _role(arn):
    return next((each for each in backends.iam().roles.values() if each.arn == arn), None)
