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
from collections.abc import Generator, Mapping
from datetime import datetime
from pathlib import Path
from threading import Lock

import httpx2
import msgspec
from lightkube.config import client_adapter, models

from eks_spot.kube import wire
from eks_spot.model.errors import Unavailable

_EXPIRY_MARGIN_SECONDS = 30
_UNATTENDED_SECONDS = 30


class _Credential(wire.Wire):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Reply(wire.Wire):
    status: _Credential


def auth_of(user: models.User, tls: ssl.SSLContext, environment: Mapping[str, str]) -> httpx2.Auth | None:
    if user.token_file:
        return _TokenFile(Path(user.token_file))
    return _Plugin(user.exec, tls, environment) if user.exec and not user.token else client_adapter.user_auth(user)


class _TokenFile(httpx2.Auth):
    """Read for each request. lightkube waits for a 401, and a pod's replaced token is flagged as stale long before."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        request.headers["Authorization"] = f"Bearer {self._path.read_text().strip()}"
        yield request


class _Plugin(httpx2.Auth):
    def __init__(self, plugin: models.UserExec, tls: ssl.SSLContext, environment: Mapping[str, str]) -> None:
        self._plugin, self._tls, self._environment = plugin, tls, environment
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
        self._token, self._good_until = given.token, expiry - _EXPIRY_MARGIN_SECONDS

    def _run(self) -> _Credential:
        plugin = self._plugin
        # At a terminal it may ask for a code, or show where to log in.
        attended = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
        asked = {"apiVersion": plugin.apiVersion, "kind": "ExecCredential", "spec": {"interactive": attended}}
        own = {each.name: each.value for each in plugin.env or ()}
        title = f"the kubeconfig's credential plugin {shlex.quote(plugin.command)}"
        try:
            done = subprocess.run(
                [plugin.command, *(plugin.args or ())],
                env={**os.environ, **self._environment, **own, "KUBERNETES_EXEC_INFO": json.dumps(asked)},
                stdin=None if attended else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if attended else subprocess.PIPE,
                timeout=None if attended else _UNATTENDED_SECONDS,
                check=True,
            )
            return msgspec.json.decode(done.stdout, type=_Reply).status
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
