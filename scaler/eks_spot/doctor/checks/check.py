"""What a rule is to the doctor."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from eks_spot.doctor.evidence import Evidence, SeenGroup
from eks_spot.doctor.examination import Controller, Entitled
from eks_spot.model.durations import duration_text
from eks_spot.rules.mistake import Fault, Mistake, NotChecked

Subject = TypeVar("Subject")


class Found(NamedTuple):
    subject: str
    fault: Fault
    command: Sequence[str] = ()
    mild: bool = False
    """It is only a warning, though its rule finds errors."""


Results = Iterator[Found | NotChecked]


class Check(NamedTuple):
    mistake: Mistake
    run: Callable[[Evidence], Results]
    """It yields NotChecked to go on with the rest, and raises it to end."""


def each_of(subjects: Iterable[Subject], judge: Callable[[Subject], Iterable[Found]]) -> Results:
    """One that cannot be checked holds up no other."""
    for subject in subjects:
        try:
            yield from judge(subject)
        except NotChecked as reason:
            yield reason


def of_groups(judge: Callable[[SeenGroup, Evidence], Iterable[Fault | Found]]) -> Callable[[Evidence], Results]:
    def run(evidence: Evidence) -> Results:
        def found(group: SeenGroup) -> Iterator[Found]:
            return (each if isinstance(each, Found) else Found(group.subject, each) for each in judge(group, evidence))

        return each_of(evidence.groups, found)

    return run


def kubectl(verb: str, namespace: str, *words: str) -> list[str]:
    return ["kubectl", verb, f"--namespace={namespace}", *words]


def logs_of(controller: Controller) -> list[str]:
    container = controller.container if isinstance(controller, Entitled) else ""
    which = f"--container={container}" if container else "--all-containers"
    return kubectl("logs", controller.namespace, f"{controller.kind.lower()}/{controller.name}", which, "--tail=50")


def age_text(seconds: float) -> str:
    days = int(seconds // 86_400)
    return f"{days} days" if days > 1 else duration_text(seconds // 60 * 60)
