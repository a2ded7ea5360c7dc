"""Who the API server takes us for. lightkube's own exec plugins stop at v1beta1, and give no certificates."""

import base64
import json
import math
import os
import shlex
import ssl
import subprocess
import sys
import time
from collections.abc import Generator
from datetime import datetime
from pathlib import Path
from threading import Lock
from urllib.parse import quote

import httpx2
import msgspec
from lightkube.config import client_adapter, models
from msgspec.structs import replace

from eks_spot.kube import wire
from eks_spot.kube.kubeconfig import Context, Plugin, Server, User
from eks_spot.model.errors import Unavailable

_EXPIRY_MARGIN_SECONDS = 30
_UNATTENDED_SECONDS = 30
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_PLUGINS_EXTENSION = "client.authentication.k8s.io/exec"


class _Credential(wire.Wire):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Reply(wire.Wire):
    status: _Credential


def auth_of(context: Context, tls: ssl.SSLContext, profile: str | None) -> httpx2.Auth | None:
    """As in kubectl, a plugin is only run for a user with no other credential."""
    user = context.user
    if _is_in_the_clear(httpx2.URL(context.server.server)):
        return None
    if user.token_file:
        return _TokenFile(Path(user.token_file))
    if user.exec and not (user.token or user.username or user.client_cert or user.client_cert_data):
        return _Plugin(user.exec, context.server, tls, profile)
    return client_adapter.user_auth(replace(user, exec=None, token=user.token and user.token.strip()))


def impersonation_of(user: User) -> list[tuple[bytes, bytes]]:
    """The headers. Without them, a context that is meant to have few rights would act with all the user's own."""
    extras = ((f"Extra-{quote(key, safe='')}", each) for key, values in user.as_extras.items() for each in values)
    named = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", each) for each in user.as_groups), *extras]
    return [(f"Impersonate-{name}".encode(), value.encode()) for name, value in named if value]


def _is_in_the_clear(url: httpx2.URL) -> bool:
    return url.scheme == "http" and url.host not in _THIS_MACHINE


class _TokenFile(httpx2.Auth):
    """Read for each request. lightkube waits for a 401, and a pod's replaced token is flagged as stale long before."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        request.headers["Authorization"] = f"Bearer {self._path.read_text().strip()}"
        yield request


class _Plugin(httpx2.Auth):
    def __init__(self, plugin: Plugin, server: Server, tls: ssl.SSLContext, profile: str | None) -> None:
        self._plugin, self._tls = _under_profile(plugin, profile), tls
        self._told = {"cluster": _as_plugins_see(server)} if plugin.wants_cluster else {}
        self._lock, self._token, self._good_until = Lock(), "", -math.inf

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        with self._lock:
            if time.time() >= self._good_until:
                self._take(self._run())
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        if (yield request).status_code == httpx2.codes.UNAUTHORIZED:
            self._good_until = -math.inf

    def _take(self, given: _Credential) -> None:
        if given.client_certificate_data:
            texts = given.client_certificate_data, given.client_key_data
            self._tls.load_cert_chain(*(models.FileStr(base64.b64encode(text.encode()).decode()) for text in texts))
        expiry = wire.seconds(given.expiration_timestamp) or math.inf
        self._token, self._good_until = given.token.strip(), expiry - _EXPIRY_MARGIN_SECONDS

    def _run(self) -> _Credential:
        plugin = self._plugin
        # At a terminal it may ask for a code, or show where to log in.
        attended = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
        interactive = attended and plugin.interactive_mode != "Never"
        spec = {"interactive": interactive, **self._told}
        asked = {"apiVersion": plugin.apiVersion, "kind": "ExecCredential", "spec": spec}
        own = {each.name: each.value for each in plugin.env or ()}
        title = f"the kubeconfig's credential plugin {shlex.quote(plugin.command)}"
        try:
            done = subprocess.run(
                [plugin.command, *(plugin.args or ())],
                env={**os.environ, **own, "KUBERNETES_EXEC_INFO": json.dumps(asked)},
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if attended else subprocess.PIPE,
                timeout=None if attended else _UNATTENDED_SECONDS,
                check=True,
            )
            given = msgspec.json.decode(done.stdout, type=_Reply).status
        except OSError as error:
            remedy = plugin.installHint or "install it"
            raise Unavailable(f"{title} cannot be run ({error.strerror}); {remedy}") from None
        except subprocess.TimeoutExpired:
            raise Unavailable(f"{title} gave no answer in {_UNATTENDED_SECONDS} s; log in, and try again") from None
        except subprocess.CalledProcessError as error:
            said = " ".join((error.stderr or b"").decode(errors="replace").split()) or f"status {error.returncode}"
            raise Unavailable(f"{title} failed ({said}); log in, or choose another --profile") from None
        except msgspec.DecodeError:
            raise Unavailable(f"{title} printed no ExecCredential; have it print JSON") from None
        if not (given.token or given.client_certificate_data):
            raise Unavailable(f"{title} gave neither a token nor a certificate; log in, and try again")
        return given


def _under_profile(plugin: Plugin, profile: str | None) -> Plugin:
    """Unless the kubeconfig gives it one."""
    arguments, variables = plugin.args or [], plugin.env or []
    names = {*(each.name for each in variables), *(each.partition("=")[0] for each in arguments)}
    if not profile or names & {"AWS_PROFILE", "--profile"}:
        return plugin
    if Path(plugin.command).stem == "aws":  # where keys in the environment outrank the variable, but not the option
        return replace(plugin, args=[*arguments, "--profile", profile])
    return replace(plugin, env=[*variables, models.NameValue("AWS_PROFILE", profile)])


def _as_plugins_see(server: Server) -> dict[str, object]:
    file = server.certificate_auth
    authority = base64.b64encode(Path(file).read_bytes()).decode() if file else server.certificate_auth_data
    fields = {
        "server": server.server,
        "tls-server-name": server.tls_server_name,
        "insecure-skip-tls-verify": server.insecure,
        "certificate-authority-data": authority,
        "proxy-url": server.proxy_url,
        "config": next((each.extension for each in server.extensions if each.name == _PLUGINS_EXTENSION), None),
    }
    return {key: value for key, value in fields.items() if value}
