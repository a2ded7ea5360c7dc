from typing import Annotated

import typer

from eks_spot.catalog.choice import ShapeRequest, choose_shapes
from eks_spot.catalog.instance_types import InstanceType, Trait
from eks_spot.cli.options import AsJson, print_json
from eks_spot.report.shapes import print_shapes, shapes_json
from eks_spot.report.tables import new_console

Names = list[str] | None


def shapes(
    like: Annotated[Names, typer.Option(metavar="TYPE", help="Types that match this one.")] = None,
    instance_types: Annotated[Names, typer.Option(metavar="TYPE", help="Exactly these; they must be equal.")] = None,
    sizes: Annotated[Names, typer.Option(metavar="VCPUSxGIB", help="Types of this size, such as 4x16.")] = None,
    vcpus: Annotated[int | None, typer.Option(help="With --memory-gib, types of this size.")] = None,
    memory_gib: Annotated[float | None, typer.Option()] = None,
    gpus: Annotated[list[int] | None, typer.Option(help="The smallest shape with this many NVIDIA GPUs.")] = None,
    gpu_models: Annotated[Names, typer.Option(metavar="MODEL", help="Only this GPU, such as L4.")] = None,
    gpu_memory_gib: Annotated[float | None, typer.Option(help="Only GPUs with at least this much memory.")] = None,
    architecture: Annotated[str | None, typer.Option(help="x86_64 (the default) or arm64.")] = None,
    include: Annotated[Names, typer.Option(metavar="KIND", help=f"Also use: {', '.join(Trait)}.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the instance types that a pool would use, and why others are left out.

    The options are SpotNodePool's arguments. Repeat one to give several values. With none, it shows the general pool.
    """
    request = ShapeRequest(
        like=_split(like),
        instance_types=_split(instance_types),
        sizes=_split(sizes),
        vcpus=vcpus,
        memory_gib=memory_gib,
        gpus=gpus or (),
        gpu_models=_split(gpu_models),
        gpu_memory_gib=gpu_memory_gib,
        architecture=architecture,
        include=_split(include),
    )
    choice = choose_shapes(request, _ask_aws)
    if as_json:
        print_json(shapes_json(choice))
    else:
        print_shapes(choice, new_console())


def _split(values: Names) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",")]


def _ask_aws(name: str) -> InstanceType:
    from eks_spot.aws.instance_types import look_up_instance_type  # boto3 is slow to import, and seldom needed

    return look_up_instance_type(name)
