from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import eks_spot
from eks_spot.cli.given import Texts, mapping, pairs, refuse_given
from eks_spot.cli.options import AsJson, PresetOption, SetOption, chosen_settings, print_json
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, one_of
from eks_spot.model.names import check_namespace
from eks_spot.model.setting_parser import field_name
from eks_spot.model.settings import Mode, Preset

if TYPE_CHECKING:
    from eks_spot.exports.installation import AutoscalerChoice, Rights, ScalerChoice

Text = str | None
_OF_AUTOSCALER = ("kubernetes_version", "autoscaler_image", "max_nodes_total", "priorities", "flags", "capacity_quotas")
_OF_SCALER = ("image", "preset", "assignments", "queue")


class _Document(StrEnum):
    IAM_POLICY = "iam-policy"
    TRUST_POLICY = "trust-policy"
    EVENT_PATTERN = "event-pattern"
    QUEUE_POLICY = "queue-policy"


def _print_build_context(asked: bool) -> None:
    if asked:
        typer.echo(Path(eks_spot.__file__).parent)
        raise typer.Exit


def manifests(
    context: typer.Context,
    cluster: Annotated[str, typer.Option(metavar="NAME", help="The cluster's name in EKS.")],
    region: Annotated[Text, typer.Option(metavar="NAME", help="The cluster's. By default, AWS_REGION.")] = None,
    standalone: Annotated[
        bool, typer.Option("--standalone", help="Only the scaler, beside the autoscaler that you run.")
    ] = False,
    mode: Annotated[
        Mode, typer.Option(case_sensitive=False, help="on acts, observe only logs, and off has no scaler.")
    ] = Mode.OBSERVE,
    image: Annotated[Text, typer.Option(metavar="REFERENCE", help="The scaler's. See --build-context.")] = None,
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    queue: Annotated[
        Text, typer.Option(metavar="URL", help="The SQS queue of interruption notices. By default, none.")
    ] = None,
    irsa_role_arn: Annotated[
        Text, typer.Option(metavar="ARN", help="The pods' role, through IRSA. By default, Pod Identity is used.")
    ] = None,
    oidc_provider_arn: Annotated[
        Text, typer.Option(metavar="ARN", help="The cluster's, for the trust policy of IRSA.")
    ] = None,
    autoscaler_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="With --standalone, where your priority ConfigMap is.")
    ] = keys.NAMESPACE,
    kubernetes_version: Annotated[
        Text, typer.Option(metavar="VERSION", help="The cluster's, such as 1.35. The autoscaler must match it.")
    ] = None,
    autoscaler_image: Annotated[
        Text, typer.Option(metavar="REFERENCE", help="By default, the release for that version.")
    ] = None,
    max_nodes_total: Annotated[int, typer.Option(metavar="N", min=0, help="For the cluster. 0 is no limit.")] = 0,
    priorities: Annotated[
        Texts, typer.Option(metavar="N=PATTERN", help="For groups by their names. May be repeated.")
    ] = None,
    flags: Annotated[
        Texts, typer.Option(metavar="NAME=VALUE", help="One more of the autoscaler's own. May be repeated.")
    ] = None,
    capacity_quotas: Annotated[
        str, typer.Option(metavar="CHOICE", help="Their definition: install, present already, or off.")
    ] = "install",
    only: Annotated[
        _Document | None,
        typer.Option(metavar="DOCUMENT", case_sensitive=False, help=f"Print one for AWS: {', '.join(_Document)}."),
    ] = None,
    build_context: Annotated[
        bool,
        typer.Option(
            "--build-context",
            callback=_print_build_context,
            is_eager=True,
            help="Print the folder from which Docker builds the scaler's image.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print what to install, for use without Pulumi.

    That is the autoscaler, the scaler and their IAM policy.
    The objects are for `kubectl apply`. The comments above them say what to create in AWS first.

    \b
    Examples:
      docker build --tag "$IMAGE" "$(eks-spot manifests --build-context)"
      eks-spot manifests --cluster prod --only iam-policy
      eks-spot manifests --cluster prod --kubernetes-version 1.35 --image "$IMAGE"
      eks-spot manifests --cluster prod --standalone --mode on --image "$IMAGE"
    """
    from eks_spot.aws.regions import partition_of
    from eks_spot.aws.session import new_session
    from eks_spot.exports import installation
    from eks_spot.exports.names import checked, queue_at

    _refuse_idle_options(context, standalone, mode)
    session = new_session(region=region)
    region, partition = session.region_name, partition_of(session)
    rights = installation.Rights(
        cluster=checked("--cluster", cluster)[0],
        mode=mode,
        standalone=standalone,
        queue=None if queue is None else queue_at(queue, region, partition),
        irsa_role_arn=None if irsa_role_arn is None else checked("--irsa-role-arn", irsa_role_arn)[0],
        oidc_provider_arn=None if oidc_provider_arn is None else checked("--oidc-provider-arn", oidc_provider_arn)[0],
    )
    if only:
        _print_document(only, rights)
        return
    if oidc_provider_arn and not irsa_role_arn:
        raise BadInput(
            "--oidc-provider-arn is for IRSA, in which the service account names its role; add --irsa-role-arn"
        )
    if standalone:
        namespace = check_namespace("--autoscaler-namespace", autoscaler_namespace)
        objects = installation.standalone_objects(rights, region, _scaler(image, preset, assignments), namespace)
    else:
        autoscaler = _autoscaler(
            kubernetes_version, autoscaler_image, max_nodes_total, priorities, flags, capacity_quotas, mode
        )
        scaler = None if mode is Mode.OFF else _scaler(image, preset, assignments)
        objects = installation.autoscaler_objects(rights, region, autoscaler, scaler)
    if as_json:
        print_json(installation.installation_json(objects, rights))
    else:
        typer.echo(installation.installation_yaml(objects, rights), nl=False)


def _refuse_idle_options(context: typer.Context, standalone: bool, mode: Mode) -> None:
    if standalone and mode is Mode.OFF:
        raise BadInput("--mode is 'off', in which --standalone has nothing to deploy; use observe or on")
    if standalone:
        refuse_given(context, _OF_AUTOSCALER, "but --standalone deploys no autoscaler; leave one out")
    else:
        refuse_given(context, ["autoscaler_namespace"], "which is for an autoscaler of your own; add --standalone")
    if mode is Mode.OFF:
        refuse_given(context, _OF_SCALER, "but --mode off deploys no scaler; leave one out")


def _print_document(name: _Document, rights: "Rights") -> None:
    from eks_spot.exports.installation import aws_documents

    if not (document := aws_documents(rights).get(name.name.lower())):
        needed = "--oidc-provider-arn" if name is _Document.TRUST_POLICY else "--queue"
        raise BadInput(f"--only is {name}, which needs more; add {needed}")
    print_json(document)


def _scaler(image: Text, preset: Preset, assignments: Texts) -> "ScalerChoice":
    from eks_spot.exports.installation import ScalerChoice
    from eks_spot.exports.names import checked

    if image is None:
        raise BadInput(
            'the scaler needs --image; build one with `docker build --tag IMAGE "$(eks-spot manifests '
            '--build-context)"`, and push it'
        )
    chosen_settings(preset, assignments)  # a mistake shows now, and not as a pod that crashes
    written = pairs("--set", assignments or (), "max-moves-per-hour=4")
    settings = dict(sorted((field_name(name), text.strip()) for name, text in written))
    return ScalerChoice(image=checked("--image", image)[0], preset=preset, settings=settings)


def _autoscaler(
    version: Text, image: Text, max_nodes_total: int, priorities: Texts, flags: Texts, quotas: str, mode: Mode
) -> "AutoscalerChoice":
    from eks_spot.exports.installation import AutoscalerChoice
    from eks_spot.exports.names import checked
    from eks_spot.manifests import Quotas, autoscaler_image, checked_flags
    from eks_spot.model.tiers import Tiers

    if version is None:
        raise BadInput("the autoscaler needs --kubernetes-version, as in 1.35; to keep your own, give --standalone")
    version = checked("--kubernetes-version", version)[1]
    patterns = defaultdict(list)
    for priority, pattern in pairs("--priorities", priorities or (), "50=-spot-"):
        patterns[priority].append(pattern)
    return AutoscalerChoice(
        kubernetes_version=version,
        image=autoscaler_image(version) if image is None else checked("--autoscaler-image", image)[0],
        max_nodes_total=max_nodes_total,
        flags=checked_flags(mapping("--flags", flags or (), "scale-down-unneeded-time=5m"), mode),
        tiers=Tiers.of(patterns),
        quotas=one_of(Quotas, "--capacity-quotas", quotas),
    )
