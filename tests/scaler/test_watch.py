"""The list and watch loop, against a scripted API server."""

import json
from threading import Event

import httpx2
import pytest

from eks_spot.kube.api import Api
from eks_spot.kube.objects import KINDS
from eks_spot.kube.watch import Watch
from eks_spot.runtime.threads import Bell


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
