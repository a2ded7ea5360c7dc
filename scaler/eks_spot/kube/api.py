"""HTTP to the API server. Nothing else sees a status code or an httpx error."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

import httpx2
import msgspec
from lightkube import ConfigError
from lightkube.config import client_adapter
from msgspec import Struct, field

from eks_spot.kube import wire
from eks_spot.kube.credentials import auth_of, impersonation_of
from eks_spot.kube.kubeconfig import Context, find_context
from eks_spot.model.errors import BadInput, Conflict, Unavailable

Item = TypeVar("Item")

_PAGE_SIZE = "500"
_SECONDS, _FIRST_SECONDS, _WATCH_SECONDS = 10, 5, 300
_FIELD_MANAGER = {"fieldManager": "eks-spot"}


class Unauthorized(Unavailable):
    pass


class Forbidden(Unavailable):
    pass


class NotFound(Unavailable):
    pass


class Expired(Unavailable):
    """The server no longer has the changes since that resource version."""


class TryLater(Unavailable):
    """To an eviction, this is a disruption budget's refusal."""


_ERRORS = {401: Unauthorized, 403: Forbidden, 404: NotFound, 409: Conflict, 410: Expired, 429: TryLater}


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


class Api:
    def __init__(self, client: httpx2.Client, server_name: str = "") -> None:
        self._client = client
        self._extensions = {"sni_hostname": server_name} if server_name else {}

    @staticmethod
    def from_environment() -> "Api":
        return Api.of(find_context())

    @staticmethod
    def of(context: Context, profile: str | None = None) -> "Api":
        server = context.server
        try:
            tls = client_adapter.verify_cluster(server, context.user, Path)
            client = httpx2.Client(
                base_url=server.server,
                verify=tls,
                auth=auth_of(context, tls, profile),
                headers=impersonation_of(context.user),
                proxy=server.proxy_url or None,
                timeout=_SECONDS,
            )
        except (OSError, ValueError, ImportError, ConfigError, httpx2.InvalidURL) as error:
            raise BadInput(f"context {context.name!r} cannot be used ({error}); mend it in the kubeconfig") from error
        return Api(client, server.tls_server_name)

    @staticmethod
    def reached(context: Context, profile: str | None = None) -> "Api":
        """For someone who is waiting: it gives up soon, and says what to do."""
        api = Api.of(context, profile)
        api.check_reachable()
        return api

    def check_reachable(self) -> None:
        server = str(self._client.base_url).rstrip("/")
        try:
            self._call("GET", "/api", wire.Present, timeout=_FIRST_SECONDS)
        except Unauthorized as error:
            remedy = "log in, or choose a --profile that has an access entry"
            raise Unavailable(f"{server} does not accept your credentials; {remedy}") from error
        except Forbidden:
            pass
        except Unavailable as error:
            if not isinstance(cause := error.__cause__, httpx2.HTTPError):
                raise
            why = str(cause) or type(cause).__name__
            raise Unavailable(f"cannot reach {server} ({why}); check --context, and your VPN or proxy") from error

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
        timeout = httpx2.Timeout(_SECONDS, read=_WATCH_SECONDS + 30)
        stream = self._client.stream("GET", path, params=params, timeout=timeout, extensions=self._extensions)
        with _failures("GET", path), stream as response:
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
            response = self._client.request(method, path, extensions=self._extensions, **request)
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
