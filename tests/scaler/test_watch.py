"""The list and watch loop, against a scripted API server."""

import json
from functools import partial
from threading import Event, Thread

import httpx2
import pytest
from lightkube import KubeConfig
from werkzeug.serving import make_server, make_ssl_devcert
from werkzeug.wrappers import Request, Response

from eks_spot.kube.api import Api
from eks_spot.kube.objects import KINDS
from eks_spot.kube.watch import Watch
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.runtime.threads import Bell

NO_USER = """
current-context: c
clusters: [{name: c, cluster: {server: "https://127.0.0.1:9"}}]
contexts: [{name: c, context: {cluster: c}}]
"""


def pod(name, version="1", **metadata):
    return {"metadata": {"name": name, "resourceVersion": version, **metadata}}


def listing(*items, **metadata):
    return httpx2.Response(200, json={"metadata": {"resourceVersion": "1", **metadata}, "items": list(items)})


def stream(*events):
    text = "".join(
        json.dumps({"type": kind, "object": item}, ensure_ascii=False) + "\n" for kind, item in events
    ).encode()
    return httpx2.Response(200, content=(text[start : start + 7] for start in range(0, len(text), 7)))


class Impatient(Event):
    waited = 0

    def wait(self, timeout=None):
        self.waited += timeout
        return self.is_set()


def follow(*replies, changed=None, stopping=None):
    """The names that the watch ends with, and for each request its query and whether the copy counted as current."""
    replies, requests, stopping = list(replies), [], stopping or Impatient()

    def answer(request):
        requests.append((dict(request.url.params), watch.current))
        if len(replies) == 1:
            stopping.set()
        return replies.pop(0)

    kind = KINDS["Pod"]
    api = Api(httpx2.Client(base_url="http://127.0.0.1", transport=httpx2.MockTransport(answer)))
    watch = Watch(api, kind.path, kind.wire_type, kind.read, changed or Event())
    watch.run(stopping)
    return sorted(each.name for each in watch.objects()), requests


def test_it_reads_every_page_and_then_each_change():
    changes = stream(("ADDED", pod("c", annotations={"note": "next\x85line"})), ("DELETED", pod("a")))
    names, requests = follow(listing(pod("a"), **{"continue": "more"}), listing(pod("b")), changes)
    assert names == ["b", "c"]
    assert requests[1][0]["continue"] == "more"


def test_a_bookmark_moves_the_watch_on_without_a_new_list():
    bookmark = {"metadata": {"resourceVersion": "7", "creationTimestamp": None}, "spec": {"containers": None}}
    names, requests = follow(listing(pod("a")), stream(("BOOKMARK", bookmark)), stream())
    assert (names, requests[2][0]["resourceVersion"], requests[2][1]) == (["a"], "7", True)


def test_neither_a_reopened_watch_nor_a_field_of_no_interest_counts_as_a_change():
    touched = ("MODIFIED", pod("a", "2", annotations={"note": "new"}))
    follow(listing(pod("a")), stream(), stream(touched), stream(), changed=(changed := Bell()))
    assert changed.rings == 1


def test_watches_that_end_at_once_are_not_reopened_in_a_tight_loop():
    follow(listing(pod("a")), stream(), stream(), stream(), stopping=(stopping := Impatient()))
    assert 1 < stopping.waited <= 3


@pytest.mark.parametrize(
    "failure",
    [
        lambda: stream(("ERROR", {"code": 410, "message": "too old"})),
        lambda: httpx2.Response(503, text="<html>"),
        lambda: stream(("ADDED", {"spec": {"containers": 3}})),
    ],
    ids=["expired", "server error", "unreadable object"],
)
def test_after_a_failure_it_is_not_trusted_until_a_new_list_shows_what_was_deleted(failure):
    names, requests = follow(listing(pod("a"), pod("b")), failure(), listing(pod("b")), stream())
    assert (names, requests[2][1]) == (["b"], False)


@pytest.mark.parametrize(
    "content", [None, "", "[", "clusters: 3", "current-context: gone\nclusters: []\ncontexts: []", NO_USER]
)
def test_a_bad_kubeconfig_is_a_plain_error(tmp_path, monkeypatch, content):
    if content is not None:
        (tmp_path / "config").write_text(content)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    with pytest.raises(BadInput, match="point KUBECONFIG at one file"):
        Api.from_environment()


@pytest.fixture
def echo_port(tmp_path):
    """Of a server that answers with the token that it was sent. Its authority is ca.crt."""
    certificate = make_ssl_devcert(str(tmp_path / "ca"), host="localhost")
    echo = Request.application(lambda request: Response(json.dumps(request.authorization.token)))
    server = make_server("127.0.0.1", 0, echo, ssl_context=certificate)
    Thread(target=server.serve_forever, daemon=True).start()
    yield server.server_port
    server.shutdown()


@pytest.mark.parametrize("source", ["pod", "kubeconfig", "kubeconfig with a relative path"])
def test_a_rotated_token_is_used_at_once(tmp_path, monkeypatch, echo_port, source):
    (token := tmp_path / "token").write_text("first\n")
    if source == "pod":
        (tmp_path / "namespace").write_text("kube-system")
        monkeypatch.delenv("KUBECONFIG")
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "localhost")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(echo_port))
        monkeypatch.setattr(KubeConfig, "from_env", partial(KubeConfig.from_env, tmp_path, tmp_path / "none"))
    else:
        cluster = {"server": f"https://localhost:{echo_port}", "certificate-authority": "ca.crt"}
        config = {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "c", "user": {"tokenFile": token.name if "relative" in source else str(token)}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    api = Api.from_environment()
    assert api.get("/", str) == "first"
    token.write_text("second\n")
    assert api.get("/", str) == "second"
    token.unlink()
    with pytest.raises(Unavailable, match="token"):
        api.get("/", str)
