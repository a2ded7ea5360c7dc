"""What Deployments and DaemonSets run, which the planner's wire structs leave out on purpose."""

from collections.abc import Iterator

from msgspec import field

from eks_spot.kube import wire
from eks_spot.kube.api import Api
from eks_spot.kube.objects import KINDS

RUNNER_KINDS = ("Deployment", "DaemonSet")


class _FieldReference(wire.Wire):
    field_path: str = ""


class _Source(wire.Wire):
    field_ref: _FieldReference = field(default_factory=_FieldReference)


class _Variable(wire.Wire):
    name: str = ""
    value: str | int | float | bool = ""
    value_from: _Source | None = None


class Container(wire.Wire):
    name: str = ""
    image: str = ""
    command: tuple[str | int, ...] = ()
    args: tuple[str | int, ...] = ()
    env: tuple[_Variable, ...] = ()


class _Pod(wire.Wire):
    service_account_name: str = "default"
    containers: tuple[Container, ...] = ()


class _Template(wire.Wire):
    spec: _Pod = field(default_factory=_Pod)


class _Spec(wire.Wire):
    replicas: int = 1
    template: _Template = field(default_factory=_Template)


class Runner(wire.Object):
    """A Deployment or a DaemonSet."""

    spec: _Spec = field(default_factory=_Spec)


class _Version(wire.Wire):
    git_version: str


def list_runners(api: Api) -> Iterator[tuple[str, Runner]]:
    return ((kind, each) for kind in RUNNER_KINDS for items, _ in api.pages(KINDS[kind].path, Runner) for each in items)


def server_version(api: Api) -> str:
    return api.get("/version", _Version).git_version
