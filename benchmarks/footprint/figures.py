"""Each figure, measured on a running scaler and judged against its target."""

import math
import time
from collections import Counter
from collections.abc import Callable
from statistics import median

from benchmarks.footprint.rig import CONFIG_MAPS, NOTICES, Rig
from benchmarks.footprint.sidecar import Sidecar
from benchmarks.verdicts import Verdicts
from eks_spot.controller.actions import RETRY_SECONDS
from eks_spot.model import keys
from eks_spot.model.resources import MIB, Resources
from eks_spot.model.tiers import Tiers
from tests.lab.cloud import events
from tests.lab.light.cloud import SCALER
from tests.lab.light.machines import NODES
from tests.lab.programs import wait_for
from tests.lab.workloads import PODS

MEGABYTES, CORE_SHARE, CALLS_A_MINUTE, SECONDS = 250, 0.02, 10, 2
_GIVE_UP_SECONDS, _PLAN_SECONDS, _REST_SECONDS, _AFTERMATH_SECONDS = 60, 1200, 3, 10
_PRIORITIES = f"{CONFIG_MAPS}/{keys.PRIORITY_CONFIG_MAP}"
_REQUESTS = Resources(31_000, 8192 * MIB)
"""A whole node of the largest size. The standing order would buy it too much memory, and so has to change."""
_UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
_UNPROVEN = "the planner did not run throughout; give more nodes"


class Figures:
    def __init__(self, rig: Rig, sidecar: Sidecar, verdicts: Verdicts) -> None:
        self._rig, self._sidecar, self._verdicts = rig, sidecar, verdicts

    def first_plan(self) -> None:
        sidecar = self._sidecar
        self._wait_for("the first plan to begin", sidecar.plans)
        before = sidecar.megabytes()
        self._wait_for("the first plan to end", lambda: sidecar.plans()[0][1] < math.inf)
        began, ended = sidecar.plans()[0]
        self._verdicts.say(
            f"The first plan began after {began - sidecar.started_at:.1f} s and took {ended - began:.1f} s."
            f" The peak was {before:.0f} MB before it, and {sidecar.megabytes():.0f} MB after"
        )
        time.sleep(_REST_SECONDS)

    def idle(self, seconds: float) -> None:
        sidecar, calls = self._sidecar, self._rig.cloud.calls
        began, cpu, earlier, scrapes = time.time(), sidecar.cpu_seconds(), len(calls), sidecar.scrapes
        self._wait_for("the idle time to pass", lambda: time.time() >= began + seconds, seconds + 60)
        lasted = time.time() - began
        share, plans = (sidecar.cpu_seconds() - cpu) / lasted, sum(end > began for _, end in sidecar.plans())
        made = Counter(
            call.action for call in calls[earlier:] if call.caller == SCALER and not _is_long_poll(call.query)
        )
        detail = f"{lasted:.0f} s, {sidecar.scrapes - scrapes} scrapes, {plans} plans"
        self._judge("Idle, share of a core", 100 * share, 100 * CORE_SHARE, "%", detail)
        detail = ", ".join(f"{count} {action}" for action, count in made.most_common())
        self._judge("Idle, AWS calls a minute", made.total() * 60 / lasted, CALLS_A_MINUTE, "", detail)

    def ranking(self, trials: int) -> None:
        times = []
        for _ in range(trials):
            self._wait_for("the planner to rest", lambda: not self._sidecar.is_planning())
            times.append(self._rank()[1])
        self._judge("Pod to ranking, idle", max(times), SECONDS, "s", _spread(times))

    def ranking_while_planning(self, trials: int) -> None:
        """A trial that outlasts the plan is made again, and its time still counts."""
        times, proven = [], 0
        while proven < trials and len(times) < 2 * trials:
            self._provoke_a_plan()
            began, seconds = self._rank()
            times.append(seconds)
            proven += self._planned_during(began, seconds)
        detail = f"{_spread(times)}, {proven} of them within a plan"
        self._judge("Pod to ranking, planning", max(times), SECONDS, "s", detail, *([] if proven else [_UNPROVEN]))

    def notices(self) -> None:
        """It comes last, since the scaler then sets about replacing those nodes."""
        rig, cordoned = self._rig, {}
        plans = self._sidecar.plans()
        self._wait_for("a plan to end", lambda: not self._sidecar.is_planning() or self._sidecar.plans() != plans)
        self._provoke_a_plan()
        with rig.watching(NODES, _GIVE_UP_SECONDS) as nodes:
            instances, began = [rig.cloud.instance(each) for each in rig.doomed.values()], time.time()
            rig.cloud.queue.send(*(events.interruption_warning(each, began) for each in instances))
            for node in nodes:
                if node["metadata"]["name"] in rig.doomed and node["spec"].get("unschedulable"):
                    cordoned.setdefault(node["metadata"]["name"], time.time() - began)
                if len(cordoned) == NOTICES:
                    break
        last = max(cordoned.values()) if len(cordoned) == NOTICES else math.inf
        detail = f"{len(cordoned)} cordoned, the first after {min(cordoned.values(), default=math.inf):.2f} s"
        faults = [] if self._planned_during(began, last) else [_UNPROVEN]
        self._judge(f"{NOTICES} notices to cordons, planning", last, SECONDS, "s", detail, *faults)
        time.sleep(_AFTERMATH_SECONDS)

    def memory(self) -> None:
        sidecar = self._sidecar
        self._check()
        detail = f"{sidecar.megabytes('VmRSS'):.0f} MB at the end, after {len(sidecar.plans())} plans"
        self._judge("Peak resident memory", sidecar.megabytes(), MEGABYTES, "MB", detail)

    def soundness(self) -> None:
        """Whether the figures are of what they claim to be."""
        lab, log = self._rig.lab, self._sidecar.log()
        served = {call.action for call in lab.cloud.calls}
        faults = {
            "it started a move": "Starting a move" in log,
            "it did not read both kinds of price": not served >= lab.cloud.other_services.keys(),
            "it did not read the queue": "ReceiveMessage" not in served,
        }
        problems = {problem.strip().rpartition("\n")[2] for problem in lab.problems}
        lab.problems.clear()
        text = "The cluster stayed settled, and prices, queue and scrapes were live"
        self._verdicts.judge(text, [*(fault for fault, found in faults.items() if found), *sorted(problems)])

    def _rank(self) -> tuple[float, float]:
        """When the pod was made, and how long until the ranking changed to put a group that holds it first."""
        rig, seconds = self._rig, math.inf
        container = {"name": "main", "image": "app", "resources": {"requests": _REQUESTS.quantities()}}
        standing = self._wait_for("a ranking", self._published)
        with rig.watching(
            CONFIG_MAPS, _GIVE_UP_SECONDS, fieldSelector=f"metadata.name={keys.PRIORITY_CONFIG_MAP}"
        ) as maps:
            began = time.time()
            pod = rig.plane.create(
                PODS, {"metadata": {"generateName": "waiting-"}, "spec": {"containers": [container]}}
            )
            path = f"{PODS}/{pod['metadata']['name']}"
            rig.plane.patch(f"{path}/status", {"status": _UNSCHEDULABLE})  # as the scheduler would
            for changed in maps:
                arrived, text = time.time(), changed["data"][keys.PRIORITY_KEY]
                if text != standing and self._first_group_holds(text):
                    seconds, standing = arrived - began, text
                    break
        rig.plane.delete(path)
        # The next trial must not take this one's return to the standing order for its own answer.
        ends_at = time.time() + 5 * _REST_SECONDS
        self._wait_for("the standing order", lambda: self._published() != standing or time.time() > ends_at)
        time.sleep(RETRY_SECONDS)  # the scaler makes the same write no more often
        return began, seconds

    def _published(self) -> str:
        return (self._rig.plane.get(_PRIORITIES) or {}).get("data", {}).get(keys.PRIORITY_KEY, "")

    def _first_group_holds(self, text: str) -> bool:
        tiers = Tiers.parse(text)
        first = max(self._rig.groups, key=lambda group: tiers.priority_of(group.name) or 0)
        return _REQUESTS.fits_in(first.template.allocatable)

    def _provoke_a_plan(self) -> None:
        """By a pause and its end, unless one is under way."""
        if not self._sidecar.is_planning():
            earlier = len(self._sidecar.plans())
            self._rig.plane.create(CONFIG_MAPS, {"metadata": {"name": keys.PAUSE_CONFIG_MAP}})
            time.sleep(_REST_SECONDS)
            self._rig.plane.delete(f"{CONFIG_MAPS}/{keys.PAUSE_CONFIG_MAP}")
            self._wait_for("a plan", lambda: len(self._sidecar.plans()) > earlier)

    def _planned_during(self, began: float, seconds: float) -> bool:
        """Until the answer came, or was already late."""
        return self._sidecar.planned_throughout(began, began + min(seconds, SECONDS))

    def _judge(self, name: str, value: float, target: float, unit: str, detail: str, *faults: str) -> None:
        text = f"{name:<32}{value:>8.2f} {unit:<2}  under {f'{target:g} {unit}':<6}  ({detail})"
        self._verdicts.judge(text, [*(["over the target"] if value >= target else []), *faults])

    def _wait_for(self, what: str, condition: Callable[[], object], seconds: float = _PLAN_SECONDS) -> object:
        return wait_for(what, lambda: self._check() or condition(), seconds)

    def _check(self) -> None:
        if (status := self._sidecar.process.poll()) is not None:
            raise ChildProcessError(f"the scaler ended with status {status}:\n{self._sidecar.log()[-2000:]}")


def _is_long_poll(request: dict[str, object]) -> bool:
    return bool(request.get("WaitTimeSeconds"))


def _spread(times: list[float]) -> str:
    return f"the worst of {len(times)}, median {median(times):.2f} s"
