"""HTTP to the API server. Nothing else sees a status code or an httpx error."""

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

import httpx2
import msgspec
from lightkube import ConfigError, KubeConfig
from lightkube.config import client_adapter
from msgspec import Struct, field

from eks_spot.kube import wire
from eks_spot.model.errors import BadInput, Conflict, Unavailable

Item = TypeVar("Item")

_PAGE_SIZE = "500"
_WATCH_SECONDS = 300
_FIELD_MANAGER = {"fieldManager": "eks-spot"}


class NotFound(Unavailable):
    pass


class Expired(Unavailable):
    """The server no longer has the changes since that resource version."""


class TryLater(Unavailable):
    """To an eviction, this is a disruption budget's refusal."""


_ERRORS = {404: NotFound, 409: Conflict, 410: Expired, 429: TryLater}


class _Status(Struct):
    code: int = 0
    message: str = ""


class _ListMetadata(Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = field(default="", name="continue")


class _Page(Struct, Generic[Item]):
    metadata: _ListMetadata
    items: list[Item] | None = None


class _Event(Struct):
    type: str
    object: msgspec.Raw


class _TokenFile(httpx2.Auth):
    """Read for each request. lightkube waits for a 401, and a pod's replaced token is flagged as stale long before."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        request.headers["Authorization"] = f"Bearer {self._path.read_text().strip()}"
        yield request


class Api:
    def __init__(self, client: httpx2.Client) -> None:
        self._client = client

    @staticmethod
    def from_environment() -> "Api":
        """KUBECONFIG if it is set, else the pod's service account, else ~/.kube/config."""
        path = os.environ.get("KUBECONFIG")
        try:
            config = (KubeConfig.from_file(path) if path else KubeConfig.from_env()).get()
            assert config is not None
            client = client_adapter.Client(config, client_adapter.ConnectionParams())
            if config.user and config.user.token_file:
                client.auth = _TokenFile(Path(config.abs_file(config.user.token_file)))
            return Api(client)
        except Exception as error:  # lightkube passes on whatever its parsers and asserts raise
            cause = " ".join(str(error).split())
            raise BadInput(f"no usable Kubernetes configuration ({cause}); point KUBECONFIG at one file") from error

    def get(self, path: str, kind: type[Item]) -> Item:
        return self._call("GET", path, kind)

    def create(self, path: str, body: Mapping[str, Any], kind: type[Item]) -> Item:
        return self._call("POST", path, kind, json=body, params=_FIELD_MANAGER)

    def patch(self, path: str, body: Mapping[str, Any], kind: type[Item]) -> Item:
        """A merge patch. A resourceVersion in its metadata is a precondition."""
        headers = {"Content-Type": "application/merge-patch+json"}
        return self._call("PATCH", path, kind, json=body, params=_FIELD_MANAGER, headers=headers)

    def delete(self, path: str, options: Mapping[str, Any] | None = None) -> None:
        self._call("DELETE", path, wire.Present, json=options)

    def pages(self, path: str, kind: type[Item], fields: str = "") -> Iterator[tuple[list[Item], str]]:
        """Each page's items, and the resource version to watch from."""
        params = {"limit": _PAGE_SIZE, "fieldSelector": fields}
        while True:
            page = self._call("GET", path, _Page[kind], params=params, timeout=60)  # type: ignore[valid-type]
            yield page.items or [], page.metadata.resource_version
            if not page.metadata.next_page:
                return
            params["continue"] = page.metadata.next_page

    def watch(
        self, path: str, kind: type[wire.Object], since: str, fields: str = ""
    ) -> Iterator[tuple[str, wire.Object | None]]:
        """Each change and its type. The first item, with no object, says that the watch is open."""
        params = {
            "watch": "true",
            "resourceVersion": since,
            "fieldSelector": fields,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        timeout = httpx2.Timeout(10, read=_WATCH_SECONDS + 30)
        with _failures("GET", path), self._client.stream("GET", path, params=params, timeout=timeout) as response:
            _check(response, "GET", path)
            yield "OPEN", None
            unfinished = b""
            # iter_lines would also split at U+0085, which an annotation may hold.
            for chunk in response.iter_bytes():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for event in (msgspec.json.decode(line, type=_Event) for line in lines if line):
                    if event.type == "ERROR":
                        status = msgspec.json.decode(event.object, type=_Status)
                        raise _ERRORS.get(status.code, Unavailable)(f"watch of {path}: {status.message}")
                    # A bookmark is an empty object of the kind, with nulls where a real one has lists.
                    expected = wire.Object if event.type == "BOOKMARK" else kind
                    yield event.type, msgspec.json.decode(event.object, type=expected)

    def _call(self, method: str, path: str, kind: type[Item], **request: Any) -> Item:
        with _failures(method, path):
            response = self._client.request(method, path, **request)
            _check(response, method, path)
            return msgspec.json.decode(response.content, type=kind)


@contextmanager
def _failures(method: str, path: str) -> Iterator[None]:
    try:
        yield
    except (httpx2.HTTPError, msgspec.DecodeError, ConfigError, OSError) as error:
        raise Unavailable(f"{method} {path}: {str(error) or type(error).__name__}") from error


def _check(response: httpx2.Response, method: str, path: str) -> None:
    if not response.is_success:
        try:
            message = msgspec.json.decode(response.read(), type=_Status).message
        except msgspec.DecodeError:
            message = response.reason_phrase
        raise _ERRORS.get(response.status_code, Unavailable)(f"{method} {path}: {response.status_code} {message}")
