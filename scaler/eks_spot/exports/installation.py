"""What ClusterAutoscaler or Scaler declares on an ExistingCluster: Kubernetes' objects, and AWS's documents."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from eks_spot import manifests
from eks_spot.exports.names import Queue
from eks_spot.exports.text import comment, heading, yaml_text
from eks_spot.manifests import Manifest, Quotas
from eks_spot.model import keys
from eks_spot.model.settings import Mode, Preset
from eks_spot.model.tiers import Tiers


@dataclass(frozen=True, kw_only=True)
class Rights:
    """All that decides AWS's documents."""

    cluster: str
    mode: Mode
    standalone: bool
    queue: Queue | None
    irsa_role_arn: str | None
    oidc_provider_arn: str | None

    @property
    def account(self) -> str:
        return keys.SCALER if self.standalone else keys.AUTOSCALER


@dataclass(frozen=True, kw_only=True)
class ScalerChoice:
    image: str
    preset: Preset
    settings: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class AutoscalerChoice:
    kubernetes_version: str
    image: str
    max_nodes_total: int
    flags: Mapping[str, str]
    tiers: Tiers
    quotas: Quotas


def aws_documents(rights: Rights) -> dict[str, Manifest]:
    policy_for = manifests.scaler_iam_policy if rights.standalone else manifests.iam_policy
    documents = {"iam_policy": policy_for(rights.cluster, rights.mode, rights.queue.arn if rights.queue else None)}
    if rights.oidc_provider_arn:
        documents["trust_policy"] = manifests.irsa_trust(rights.oidc_provider_arn, rights.account)
    elif not rights.irsa_role_arn:
        documents["trust_policy"] = manifests.pod_identity_trust()
    if rights.queue:
        documents["event_pattern"] = manifests.EVENT_PATTERN
        documents["queue_policy"] = manifests.queue_policy(rights.queue.arn, rights.queue.rule_arn)
    return documents


def autoscaler_objects(
    rights: Rights, region: str, autoscaler: AutoscalerChoice, scaler: ScalerChoice | None
) -> list[Manifest]:
    """In the order in which to apply them."""
    version, mode, tiers = autoscaler.kubernetes_version, rights.mode, autoscaler.tiers
    enforced = autoscaler.quotas is not Quotas.OFF and manifests.has_quotas(version, autoscaler.image)
    arguments = manifests.autoscaler_args(rights.cluster, mode, autoscaler.max_nodes_total, autoscaler.flags, enforced)
    container, sidecar = (
        manifests.Container(autoscaler.image, arguments),
        _container(rights, scaler) if scaler else None,
    )
    objects = [
        *([manifests.quota_definition()] if autoscaler.quotas is Quotas.INSTALL else []),
        *manifests.access(manifests.cluster_rules(version, mode, enforced), mode),
        *manifests.records(mode),
        manifests.priority_config_map(manifests.static_priorities([], tiers), tiers.text()),
        manifests.deployment(region, container, sidecar, manifests.OFF_SPOT_PLACEMENT),
        manifests.disruption_budget(),
    ]
    return _with_role(objects, rights)


def standalone_objects(rights: Rights, region: str, scaler: ScalerChoice, autoscaler_namespace: str) -> list[Manifest]:
    """In the order in which to apply them."""
    container = _container(rights, scaler, autoscaler_namespace)
    objects = [
        *manifests.scaler_access(rights.mode, autoscaler_namespace),
        *manifests.scaler_records(),
        manifests.scaler_deployment(region, container, manifests.OFF_SPOT_PLACEMENT),
    ]
    return _with_role(objects, rights)


def installation_json(objects: list[Manifest], rights: Rights) -> Manifest:
    """kubectl takes a List's items, and passes over the rest."""
    return {"apiVersion": "v1", "kind": "List", "items": objects, "aws": aws_documents(rights)}


def installation_yaml(objects: list[Manifest], rights: Rights) -> str:
    head = comment([heading("manifests"), *_prerequisites(rights)])
    documents = [
        f"#\n# --only {name.replace('_', '-')}\n" + textwrap.indent(json.dumps(document, indent=2), "# ") + "\n"
        for name, document in aws_documents(rights).items()
    ]
    return "".join([head, *documents, "---\n", yaml_text(objects)])


def _prerequisites(rights: Rights) -> Iterator[str]:
    account = f"{keys.NAMESPACE}/{rights.account}"
    if rights.irsa_role_arn:
        yield f"First create the role {rights.irsa_role_arn} with the IAM policy below, and let {account} assume it."
    else:
        yield f"First create a role with the policies below, and a Pod Identity association of it with {account}."
    if rights.queue:
        yield (
            f"Create the queue with its policy below and a retention of {manifests.RETENTION_SECONDS} s, and an "
            "EventBridge rule of the same name that has the event pattern below and the queue as its target."
        )
    elif rights.mode is not Mode.OFF:
        yield "There is no --queue, so interruptions come unannounced."
    if rights.queue and rights.mode is Mode.ON:
        yield (
            f"Give each group a termination hook named {keys.TERMINATION_HOOK}, with a timeout of "
            f"{keys.TERMINATION_HOOK_SECONDS} s and the default result CONTINUE."
        )
    if not rights.standalone:
        yield "This overwrites an autoscaler's objects of the usual names. To keep yours, give --standalone."


def _container(
    rights: Rights, scaler: ScalerChoice, autoscaler_namespace: str | None = None
) -> manifests.ScalerContainer:
    url = rights.queue.url if rights.queue else None
    arguments = manifests.scaler_args(
        rights.cluster, rights.mode, scaler.preset, scaler.settings, autoscaler_namespace, url
    )
    return manifests.ScalerContainer(scaler.image, arguments)


def _with_role(objects: list[Manifest], rights: Rights) -> list[Manifest]:
    if rights.irsa_role_arn:
        for each in objects:
            manifests.name_irsa_role(each, rights.irsa_role_arn)
    return objects
