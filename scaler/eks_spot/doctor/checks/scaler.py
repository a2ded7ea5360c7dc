"""Rules about the scaler. A cluster need not have one."""

from itertools import combinations

from eks_spot.doctor.checks.check import Check, Found, Results, age_text, logs_of
from eks_spot.doctor.evidence import Evidence
from eks_spot.doctor.examination import Topic
from eks_spot.model import keys
from eks_spot.rules.mistake import Fault, Mistake, NotChecked

SCALER_DEAD = Mistake(
    "scaler-dead",
    "A scaler whose Lease nobody has renewed for two minutes",
    "The last ranking stays, no node is consolidated, and interruptions come unannounced.",
    broken=True,
)
SCALER_CONFLICT = Mistake(
    "scaler-conflict",
    "Two scalers, or one in mode `on` beside an autoscaler that drains nodes or is in another namespace",
    "Each undoes or ignores what the other does.",
)

# A successor takes over within 35 seconds. The rest is for clocks that differ, and for a restart.
_DEAD_SECONDS = 120
_READ_ITS_LOG = "look in its log, and at its pod's events"


def scaler_dead(evidence: Evidence) -> Results:
    scalers, lease = [each for each in evidence.examination.scalers if each.replicas], evidence.examination.lease
    if not scalers and not (lease and lease.is_held):
        for each in evidence.examination.scalers:
            yield Found(str(each.id), Fault("is scaled to zero", "scale it up, or remove it"), mild=True)
        evidence.need(Topic.CONTROLLERS)
        return
    evidence.need(Topic.LEASE)
    age = lease.age_seconds if lease else None
    if age is not None and age <= _DEAD_SECONDS:
        return
    problem = "has never held its Lease" if age is None else f"last renewed its Lease {age_text(age)} ago"
    for each in scalers:
        started = [pod.created_at for pod in evidence.pods_of(each)]
        if started and evidence.now - min(started) < _DEAD_SECONDS:
            yield NotChecked(f"{each.id} has only just started")
        else:
            yield Found(str(each.id), Fault(f"runs a scaler that {problem}", _READ_ITS_LOG), logs_of(each))
    if not scalers:
        remedy = f"start it again; or, if it is gone for good, delete the Lease {keys.NAMESPACE}/{keys.SCALER_LEASE}"
        yield Found("the scaler", Fault(problem, remedy))


def scaler_conflict(evidence: Evidence) -> Results:
    for one, other in combinations(evidence.scalers, 2):
        yield Found(
            str(one.id), Fault(f"and {other.id} both run a scaler, and either may hold the Lease", "remove one")
        )
    for scaler in (each for each in evidence.scalers if each.acts):
        for each in (each for each in evidence.autoscalers if each.drains):
            remedy = "give it --max-drain-parallelism=0 --max-bulk-soft-taint-count=0"
            yield Found(str(each.id), Fault("drains nodes, as the scaler does", remedy))
        if scaler.autoscaler_namespace not in (homes := {each.home for each in evidence.autoscalers}):
            problem = f"ranks the groups in {scaler.autoscaler_namespace}, where no autoscaler reads them"
            yield Found(str(scaler.id), Fault(problem, f"give it --autoscaler-namespace={min(homes)}"))


CHECKS = (Check(SCALER_DEAD, scaler_dead), Check(SCALER_CONFLICT, scaler_conflict))
