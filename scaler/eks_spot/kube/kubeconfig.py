"""Finding a context as kubectl does. lightkube reads one file, and knows neither proxies nor TLS server names."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

import msgspec
from lightkube import ConfigError, KubeConfig
from lightkube.config import models
from msgspec import Struct, field

from eks_spot.files import parse_json, reading
from eks_spot.files.yaml_documents import yaml_as_json
from eks_spot.model.errors import BadInput, listed

_USUAL_FILE = "~/.kube/config"
_MAKE_ONE = "run `aws eks update-kubeconfig --name CLUSTER`"


class Extension(Struct):
    name: str
    extension: object = None


class Server(models.Cluster):
    server: str = ""
    proxy_url: str = field(default="", name="proxy-url")
    tls_server_name: str = field(default="", name="tls-server-name")
    extensions: tuple[Extension, ...] = ()


class Plugin(models.UserExec):
    interactive_mode: str = field(default="", name="interactiveMode")
    wants_cluster: bool = field(default=False, name="provideClusterInfo")


class User(models.User):
    exec: Plugin | None = None
    as_user: str | None = field(default=None, name="as")
    as_uid: str | None = field(default=None, name="as-uid")
    as_groups: tuple[str, ...] = field(default=(), name="as-groups")
    as_extras: dict[str, list[str]] = field(default={}, name="as-user-extra")


class _Entry(Struct):
    name: str
    cluster: Server = field(default_factory=Server)
    user: User = field(default_factory=User)
    context: models.Context = field(default_factory=lambda: models.Context(""))


class _File(Struct, rename="kebab"):
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()


@dataclass(frozen=True, slots=True)
class Context:
    """Its paths are absolute."""

    name: str
    cluster_entry: str
    server: Server
    user: User


def find_context(name: str | None = None, file: Path | None = None) -> Context:
    """In `file`, or else KUBECONFIG's files or ~/.kube/config, where the first to set a value wins.

    With none of those, it is the pod's service account.
    """
    listing = [each for each in os.environ.get("KUBECONFIG", "").split(os.pathsep) if each]
    # Path.expanduser raises for a user with no home, as in a container.
    paths = [file] if file else [Path(os.path.expanduser(each)) for each in listing or [_USUAL_FILE]]  # noqa: PTH111
    files = [(path.absolute(), _read(path)) for path in paths if file or os.path.exists(path)]  # noqa: PTH110
    if not files and not (listing or name) and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _of_the_pod()
    if not files:
        raise BadInput(f"no kubeconfig is at {listed(map(str, paths), 'or')}; set KUBECONFIG, or {_MAKE_ONE}")
    name = name or next((each.current_context for _, each in files if each.current_context), "")
    _, chosen = _named("context", name, files)
    cluster_folder, cluster = _named("cluster", chosen.context.cluster, files)
    user_folder, user = _named("user", chosen.context.user, files) if chosen.context.user else (Path(), _Entry(""))
    if not cluster.cluster.server:
        raise BadInput(f"cluster {cluster.name!r} has no server in the kubeconfig; {_MAKE_ONE}")
    server = _anchored(cluster.cluster, cluster_folder, "certificate_auth")
    credentials = _anchored(_without_blanks(user.user), user_folder, "token_file", "client_cert", "client_key")
    if credentials.exec and os.sep in credentials.exec.command:
        credentials.exec = _anchored(credentials.exec, user_folder, "command")
    return Context(name, cluster.name, server, credentials)


def _read(path: Path) -> _File:
    with reading(path):
        documents = map(parse_json, yaml_as_json(path.read_bytes()))
        return msgspec.convert(next(documents, None) or {}, _File)


def _entries(kind: str, files: list[tuple[Path, _File]]) -> Iterator[tuple[Path, _Entry]]:
    return ((path.parent, entry) for path, file in files for entry in getattr(file, f"{kind}s"))


def _named(kind: str, name: str, files: list[tuple[Path, _File]]) -> tuple[Path, _Entry]:
    for folder, entry in _entries(kind, files):
        if entry.name == name:
            return folder, entry
    names = [entry.name for _, entry in _entries(kind, files)]
    # EKS names its contexts by ARN, and people type the end of it.
    nearest = [each for each in names if name and name in each] or get_close_matches(name, names, cutoff=0)
    remedy = f"give --context {listed(nearest[:3], 'or')}" if kind == "context" and nearest else _MAKE_ONE
    missing = f"{kind} {name!r}" if name else f"current {kind}"
    raise BadInput(f"{listed(str(path) for path, _ in files)}: there is no {missing}; {remedy}")


Part = TypeVar("Part", bound=Struct)


def _anchored(part: Part, folder: Path, *names: str) -> Part:
    """A path counts from the file that holds it."""
    paths = {name: str(folder / path) for name in names if (path := getattr(part, name))}
    return msgspec.structs.replace(part, **paths)


def _without_blanks(user: User) -> User:
    """To kubectl an empty field is an absent one, but not to lightkube."""
    fields = msgspec.structs.asdict(user)
    return msgspec.structs.replace(user, **{name: None for name, value in fields.items() if value == ""})


def _of_the_pod() -> Context:
    try:
        config = KubeConfig.from_service_account().get()
    except (ConfigError, KeyError, OSError) as error:
        raise BadInput(f"this pod has no service account ({error}); mount its token, or set KUBECONFIG") from error
    assert config and config.user
    server = Server(server=config.cluster.server, certificate_auth=config.cluster.certificate_auth)
    return Context("in-cluster", "", server, User(token_file=config.user.token_file))
