"""A Monitor on a stand-in for the API server, and what a scrape of it shows."""

import json
import re
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread

import httpx2
import msgspec
import yaml
from prometheus_client import generate_latest

from eks_spot.kube.api import Api
from eks_spot.model import keys
from eks_spot.model.notices import Cause
from eks_spot.model.roll import Cohort, Roll, Stop
from eks_spot.model.state import Backoff, Interruption, Loss, Shortage, State
from eks_spot.monitoring import Monitor
from eks_spot.planner import Advice, Kept, Reason
from tests.builders import EAGER, NOW, ZONE, group, node, snapshot

EXAMPLES = Path(__file__).parents[2] / "examples" / "monitoring"
AT = NOW.timestamp()
SPOT = group("spot", "3920m", {"m6i.xlarge": 0.06}, tags={keys.POOL_TAG: "general"})
ON_DEMAND = group("on-demand", "3920m", {"m6i.xlarge": 0.2}, market="on-demand", tags={keys.POOL_TAG: "general"})


def status_text(at, state="Running"):
    """In the order of the autoscaler's own writer, which sorts the keys."""
    moment = datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S.%f +0000 UTC")
    return f"autoscalerStatus: {state}\nclusterWide:\n  health:\n    status: Healthy\ntime: {moment}\n"


class StatusServer:
    """Serves the autoscaler's ConfigMap, or with no text its absence."""

    def __init__(self, text=None, *, forbidden=False):
        self.text, self.forbidden, self.requests, self._changes = text, forbidden, [], SimpleQueue()
        self.api = Api(httpx2.Client(base_url="http://127.0.0.1", transport=httpx2.MockTransport(self._answer)))

    def write(self, text):
        change = "DELETED" if text is None else "ADDED" if self.text is None else "MODIFIED"
        self.text = text
        self._changes.put(json.dumps({"type": change, "object": self._object()}).encode() + b"\n")

    def hang_up(self):
        self._changes.put(None)

    def _object(self):
        metadata = {"name": keys.AUTOSCALER_STATUS_CONFIG_MAP, "resourceVersion": "1"}
        return {"metadata": metadata, "data": {"status": self.text or ""}}

    def _answer(self, request):
        self.requests.append(request.url)
        if self.forbidden:
            return httpx2.Response(403, json={"message": "configmaps is forbidden"})
        if "watch" in request.url.params:
            return httpx2.Response(200, content=iter(self._changes.get, None))
        items = [] if self.text is None else [self._object()]
        return httpx2.Response(200, json={"metadata": {"resourceVersion": "1"}, "items": items})


def leader(server=None, listen=None):
    monitor = Monitor((server or StatusServer()).api, "scaling", EAGER, listen)
    monitor.beat(leading=True)
    return monitor


@contextmanager
def running(job, server):
    stopping = Event()
    thread = Thread(target=job.run, args=[stopping], daemon=True)
    thread.start()
    try:
        yield job
    finally:
        stopping.set()
        server.hang_up()
        thread.join()


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def tick(monitor, seen, advice=None, **rest):
    monitor.ticked(seen, advice, **{"groups_read_at": seen.now, "paused": False, **rest})


def exposition(monitor):
    return generate_latest(monitor.registry).decode()


def samples(text):
    lines = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, _, value in lines}


def scrape(monitor):
    """Without the names' prefix."""
    return {series.removeprefix("eks_spot_"): value for series, value in samples(exposition(monitor)).items()}


def priced(seen, at):
    return replace(seen, prices=msgspec.structs.replace(seen.prices, spot_as_of=at, on_demand_as_of=at))


def calm_cluster():
    return priced(snapshot(node("a", SPOT), node("b", SPOT), node("c", ON_DEMAND), groups=()), AT)


def troubled_cluster():
    """Its prices, shortage and roll date from two hours before."""
    then = AT - 7200
    state = State(
        group_backoffs={"spot": Backoff(AT + 60, 1, "no capacity"), "on-demand": Backoff(AT + 60, 1, "dear", True)},
        shortages={"general": Shortage(since=then, until=AT + 60, failures=2, why="no capacity")},
        interruptions=(Interruption(then, "i-gone", "m6i.xlarge", ZONE),),
        hints=(Interruption(AT, "i-a", "m6i.xlarge", ZONE),),
        losses=(
            Loss(instance_id="i-a", node="a", cause=Cause.RECLAIM, noticed_at=AT, deadline=AT + 120),
            Loss(instance_id="i-gone", node="gone", cause=Cause.RECLAIM, noticed_at=then, deadline=then, ended_at=then),
        ),
        roll=Roll(
            cohorts=(
                Cohort(group="spot", launched_from="lt:1", since=then, nodes=1, overdue=True),
                Cohort(group="on-demand", launched_from="lt:1", since=then, nodes=2),
            ),
            stop=Stop(group="spot", versions=("lt:2",), at=then, why="it did not join"),
        ),
    )
    nodes = node("a", SPOT), node("b", ON_DEMAND), node("c", ON_DEMAND)
    return replace(priced(snapshot(*nodes, groups=()), then), state=state)


def exposition_of(seen, status):
    server = StatusServer(status)
    with running(leader(server), server) as monitor:
        tick(monitor, seen, Advice(as_of=AT, move=None, kept=(Kept("a", Reason.BUDGET, "allows 0"),)))
        soon(lambda: scrape(monitor)["autoscaler_status_readable"])
        return exposition(monitor)


def full_exposition():
    """It has a sample of every metric."""
    return exposition_of(troubled_cluster(), status_text(AT, "Initializing"))


def alert_rules():
    return [rule for each in yaml.safe_load((EXAMPLES / "alerts.yaml").read_text())["groups"] for rule in each["rules"]]


def dashboard_queries():
    """With Grafana's variables filled in."""
    panels = json.loads((EXAMPLES / "dashboard.json").read_text())["panels"]
    queries = (target["expr"] for panel in panels for target in panel.get("targets", ()))
    return [re.sub(r"\$__(rate_)?interval", "5m", query).replace("$cluster", ".*") for query in queries]
