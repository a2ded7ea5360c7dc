"""Asking Kubernetes and IAM whether each controller has the rights that it needs."""

from collections.abc import Mapping, Sequence

from eks_spot.aws.group_settings import GroupSettings
from eks_spot.aws.roles import Attempt, associated_role, simulate
from eks_spot.aws.session import Session
from eks_spot.doctor import needs
from eks_spot.doctor.examination import Entitled, Examination, Rights
from eks_spot.kube.accounts import Access, annotated_role, denied_to
from eks_spot.kube.api import Api
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable, listed

_NO_ROLE = "its service account has no role through Pod Identity or IRSA, so it may use its node's role, or keys"
_GROUPS_NAMED = 2


def examine_rights(
    api: Api,
    session: Session,
    cluster: str,
    found: Examination,
    groups: Sequence[GroupSettings],
    queue_arns: Mapping[str, str],
) -> None:
    def ask(controller: Entitled, access: Sequence[Access], attempts: Sequence[Attempt]) -> None:
        if controller.replicas:
            controller.kubernetes_rights = _in_kubernetes(api, controller, access)
            controller.aws_rights = _in_aws(api, session, cluster, controller, attempts)

    for autoscaler in found.autoscalers:
        attempts = needs.autoscalers_attempts([each for each in groups if each.name in autoscaler.groups], cluster)
        ask(autoscaler, needs.autoscalers_access(autoscaler, found.kubernetes_version), attempts)
    tagged = [each for each in groups if {keys.ENABLED_TAG, keys.cluster_tag(cluster)} <= each.tags.keys()]
    for scaler in found.scalers:
        queue_arn = queue_arns.get(str(scaler.id))
        ask(scaler, needs.scalers_access(scaler), needs.scalers_attempts(scaler, tagged, queue_arn))


def _in_kubernetes(api: Api, controller: Entitled, access: Sequence[Access]) -> Rights:
    try:
        return Rights(denied=tuple(map(str, denied_to(api, controller.namespace, controller.service_account, access))))
    except Unavailable as error:
        return Rights(unknown=str(error))


def _in_aws(api: Api, session: Session, cluster: str, controller: Entitled, attempts: Sequence[Attempt]) -> Rights:
    account = controller.namespace, controller.service_account
    try:
        # An association wins over an annotation.
        if not (role := associated_role(session, cluster, *account) or annotated_role(api, *account)):
            return Rights(unknown=_NO_ROLE)
        if not role.startswith("arn:") or role.count(":") < 5:
            return Rights(unknown=f"its service account names the role {role!r}, which is no ARN")
        trespass = needs.trespass(role, session.region_name)
        *answers, kept_out = simulate(session, role, [*attempts, trespass])
    except Unavailable as error:
        return Rights(unknown=str(error))
    places: dict[str, list[str]] = {}
    doubts = []
    for attempt, refusals in zip(attempts, answers, strict=True):
        for action, doubt in refusals:
            if doubt:
                doubts.append(f"whether it may call {action} rests on {doubt}")
            else:
                places.setdefault(action, []).append(attempt.resource.partition("autoScalingGroupName/")[2])
    refused = {each.action for each in kept_out}
    return Rights(
        role=role,
        denied=tuple(action + _on(groups) for action, groups in places.items()),
        unknown=next(iter(doubts), ""),
        unscoped=next((each for each in trespass.actions if each not in refused), ""),
    )


def _on(groups: Sequence[str]) -> str:
    if not any(groups):
        return ""
    return f" on {len(groups)} groups" if len(groups) > _GROUPS_NAMED else f" on {listed(groups)}"
