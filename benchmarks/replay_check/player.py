"""A trace's services as Deployments that are scaled, and its Jobs as Jobs, on a real control plane."""

from collections import Counter
from collections.abc import Sequence

from benchmarks.documents import Document
from eks_spot.model import keys
from eks_spot.model.trace import PodKind, TracePod
from tests.lab.control_plane import ControlPlane
from tests.lab.workloads import DEPLOYMENTS, JOBS, PODS, is_ready, workload

_JOB_LABEL = "batch.kubernetes.io/job-name"
_FINISHED = {"phase": "Succeeded", "conditions": [{"type": "Ready", "status": "False", "reason": "PodCompleted"}]}


class Player:
    """A service's pods must all be alike."""

    def __init__(
        self, trace: Sequence[TracePod], plane: ControlPlane, start_seconds: float, protects_jobs: bool
    ) -> None:
        self._plane, self._start_seconds, self._protects_jobs = plane, start_seconds, protects_jobs
        self._services = [pod for pod in trace if pod.kind is PodKind.SERVICE]
        self._jobs = {f"{pod.workload}-{number}": pod for number, pod in enumerate(trace) if pod.kind is PodKind.JOB}
        self._replicas = Counter[str]()
        self._created: set[str] = set()
        self._ready_at: dict[str, float] = {}

    def advance_to(self, now: float) -> None:
        """In seconds from the start of the trace."""
        self._scale_services(now)
        self._create_jobs(now)
        self._finish_jobs(now)

    def _scale_services(self, now: float) -> None:
        wanted = Counter(pod.workload for pod in self._services if pod.start <= now < pod.end)
        for name, pod in {pod.workload: pod for pod in self._services}.items():
            if wanted[name] == self._replicas[name]:
                continue
            if not self._replicas[name]:
                self._plane.create(DEPLOYMENTS, self._workload(name, pod, replicas=wanted[name]))
            elif wanted[name]:
                self._plane.patch(f"{DEPLOYMENTS}/{name}", {"spec": {"replicas": wanted[name]}})
            else:
                self._plane.delete(f"{DEPLOYMENTS}/{name}")
        self._replicas = wanted

    def _create_jobs(self, now: float) -> None:
        for name, pod in self._jobs.items():
            if pod.start <= now and name not in self._created:
                self._created.add(name)
                template = self._workload(pod.workload, pod, restartPolicy="Never")["spec"]["template"]
                if self._protects_jobs:
                    template["metadata"]["annotations"][keys.SAFE_TO_EVICT] = "false"
                self._plane.create(JOBS, {"metadata": {"name": name}, "spec": {"template": template}})

    def _finish_jobs(self, now: float) -> None:
        """Each pod runs for its Job's whole length, from when it is ready."""
        for pod in filter(is_ready, self._plane.items(PODS, labelSelector=_JOB_LABEL)):
            name, job = pod["metadata"]["name"], self._jobs[pod["metadata"]["labels"][_JOB_LABEL]]
            if now - self._ready_at.setdefault(name, now) >= job.end - job.start:
                self._plane.patch(f"{PODS}/{name}/status", {"status": _FINISHED})

    def _workload(self, name: str, pod: TracePod, **more: object) -> Document:
        cpu, memory = f"{pod.requests.cpu}m", str(pod.requests.memory)
        return workload(name, cpu, memory, start_time=f"{self._start_seconds:g}s", **more)
