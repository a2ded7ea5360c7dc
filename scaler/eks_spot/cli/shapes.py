import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from eks_spot.catalog.choice import ShapeRequest, choose_shapes
from eks_spot.catalog.instance_types import InstanceType, Trait
from eks_spot.catalog.labels_and_taints import checked_labels, checked_taints
from eks_spot.catalog.pool_layout import DEFAULT_MAX_NODES, HIGHEST_PRIORITY, MOST_NODES
from eks_spot.catalog.shape import DEFAULT_DISK_GIB, LEAST_DISK_GIB, MOST_DISK_GIB
from eks_spot.cli.given import Texts, mapping, refuse_given, split
from eks_spot.cli.options import AsJson, print_json, value_of
from eks_spot.cli.source import ProfileOption
from eks_spot.cli.warning_lines import warn
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.setting_values import count

if TYPE_CHECKING:
    from eks_spot.exports.pool import Pool

_OF_GROUPS = "cluster zones pool labels taints on_demand_fallback max_nodes priority disk_gib max_pods profile"


class _Format(StrEnum):
    TFVARS = "tfvars"
    EKSCTL = "eksctl"


def shapes(
    context: typer.Context,
    like: Annotated[Texts, typer.Option(metavar="TYPE", help="Types that match this one.")] = None,
    instance_types: Annotated[Texts, typer.Option(metavar="TYPE", help="Exactly these; they must be equal.")] = None,
    sizes: Annotated[Texts, typer.Option(metavar="VCPUSxGIB", help="Types of this size, such as 4x16.")] = None,
    vcpus: Annotated[int | None, typer.Option(metavar="N", help="With --memory-gib, types of this size.")] = None,
    memory_gib: Annotated[float | None, typer.Option(metavar="GIB", help="With --vcpus or --gpus.")] = None,
    gpus: Annotated[Texts, typer.Option(metavar="N", help="The smallest shape with this many NVIDIA GPUs.")] = None,
    gpu_models: Annotated[Texts, typer.Option(metavar="MODEL", help="Only this GPU, such as L4.")] = None,
    gpu_memory_gib: Annotated[
        float | None, typer.Option(metavar="GIB", help="Only GPUs with at least this much memory.")
    ] = None,
    architecture: Annotated[str | None, typer.Option(metavar="NAME", help="x86_64 (the default) or arm64.")] = None,
    include: Annotated[Texts, typer.Option(metavar="KIND", help=f"Also use: {', '.join(Trait)}.")] = None,
    form: Annotated[
        _Format | None,
        typer.Option("--format", case_sensitive=False, help="Print the pool's groups, by the options below."),
    ] = None,
    cluster: Annotated[str | None, typer.Option(metavar="NAME", help="The cluster's name in EKS.")] = None,
    zones: Annotated[Texts, typer.Option(metavar="ZONE", help="Each gets a group of each shape.")] = None,
    pool: Annotated[str, typer.Option(metavar="NAME", help="Begins each group's name.")] = "general",
    labels: Annotated[Texts, typer.Option(metavar="KEY=VALUE", help="For each node.")] = None,
    taints: Annotated[Texts, typer.Option(metavar="KEY[=VALUE]:EFFECT", help="For each node.")] = None,
    on_demand_fallback: Annotated[bool, typer.Option(help="Add on-demand groups, for when spot is short.")] = True,
    max_nodes: Annotated[
        int, typer.Option(metavar="N", min=1, max=MOST_NODES, help="Of the pool, and of each group.")
    ] = DEFAULT_MAX_NODES,
    priority: Annotated[
        int, typer.Option(metavar="N", min=-HIGHEST_PRIORITY, max=HIGHEST_PRIORITY, help="A higher pool grows first.")
    ] = 0,
    disk_gib: Annotated[
        int, typer.Option(metavar="GIB", min=LEAST_DISK_GIB, max=MOST_DISK_GIB, help="Each node's disk.")
    ] = DEFAULT_DISK_GIB,
    max_pods: Annotated[
        int | None, typer.Option(metavar="N", help="On each node. By default, what needs no prefix delegation.")
    ] = None,
    profile: ProfileOption = None,
    as_json: AsJson = False,
) -> None:
    """Show the instance types that a pool would use.

    With --format, it prints the groups for Terraform or eksctl.
    The options are SpotNodePool's arguments. For several values, repeat one or use commas.
    With none, it shows the general pool.

    \b
    Examples:
      eks-spot shapes --like m6i.xlarge
      eks-spot shapes --format tfvars --cluster prod --zones us-east-1a,us-east-1b
      eks-spot shapes --format eksctl --cluster prod --zones us-east-1a \\
        --pool builds --sizes 8x16 --taints ci=true:NoSchedule
    """
    from eks_spot.exports.names import checked, region_of
    from eks_spot.exports.pool import Pool

    request = ShapeRequest(
        like=split(like),
        instance_types=split(instance_types),
        sizes=split(sizes),
        vcpus=vcpus,
        memory_gib=memory_gib,
        gpus=[value_of("--gpus", each, count(1, 64)) for each in split(gpus)],
        gpu_models=split(gpu_models),
        gpu_memory_gib=gpu_memory_gib,
        architecture=architecture,
        include=split(include),
    )
    if form is None:
        refuse_given(context, _OF_GROUPS.split(), "which is only for groups; add --format tfvars or --format eksctl")
        _print_choice(request, as_json)
        return
    if cluster is None or not zones:
        raise BadInput("--format needs the cluster and its zones; add --cluster NAME --zones us-east-1a,us-east-1b")
    asked = Pool(
        name=checked("--pool", pool)[0],
        cluster=checked("--cluster", cluster)[0],
        region=region_of(split(zones)),
        zones=split(zones),
        request=request,
        labels=checked_labels(mapping("--labels", split(labels), "team=data")),
        taints=checked_taints(mapping("--taints", map(_with_value, split(taints)), "ci=true:NoSchedule")),
        on_demand_fallback=on_demand_fallback,
        max_nodes=max_nodes,
        priority=priority,
        disk_gib=disk_gib,
        max_pods=max_pods,
    )
    _print_groups(asked, form, profile, as_json)


def _with_value(taint: str) -> str:
    """kubectl's KEY:EFFECT is KEY=:EFFECT."""
    return re.sub("^([^=:]*):", r"\1=:", taint)


def _print_choice(request: ShapeRequest, as_json: bool) -> None:
    from eks_spot.report.shapes import print_shapes, shapes_json
    from eks_spot.report.tables import new_console

    choice = choose_shapes(request, partial(_look_up, None, None))
    if as_json:
        print_json(shapes_json(choice))
    else:
        print_shapes(choice, new_console())


def _print_groups(pool: "Pool", form: _Format, profile: str | None, as_json: bool) -> None:
    from eks_spot.exports import eksctl, tfvars
    from eks_spot.exports.pool import groups_of, notes_on
    from eks_spot.exports.text import comment, hcl_text, heading, yaml_text

    offered, notes = _offered(pool, profile)
    groups = groups_of(pool, offered, partial(_look_up, profile, pool.region))
    notes += notes_on(groups)
    if form is _Format.TFVARS:
        text = hcl_text(document := tfvars.variables(pool, groups))
    else:
        text = yaml_text([document := eksctl.cluster_config(pool, groups)])
        notes += eksctl.notes_on(groups)
    if as_json:
        print_json(document)
    else:
        typer.echo(f"{comment([heading('shapes'), *notes])}\n{text}", nl=False)
    for note in notes:
        warn(note)


def _offered(pool: "Pool", profile: str | None) -> tuple[Mapping[str, Collection[str]] | None, list[str]]:
    """Or None, with the reason."""
    from eks_spot.aws.regions import offered_types
    from eks_spot.aws.session import new_session

    try:
        return offered_types(new_session(profile, pool.region), pool.zones), []
    except Unavailable as error:
        # Whoever names a profile expects the check.
        if profile:
            raise
        return None, [
            "Which types each zone offers was not checked, and AWS refuses a group with a type that its region lacks. "
            f"Asking AWS gave: {error}"
        ]


def _look_up(profile: str | None, region: str | None, name: str) -> InstanceType:
    from eks_spot.aws.instance_types import look_up_instance_type
    from eks_spot.aws.session import new_session

    return look_up_instance_type(name, new_session(profile, region))
