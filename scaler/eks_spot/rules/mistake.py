"""A kind of mistake, and one case of it."""

from typing import NamedTuple


class Mistake(NamedTuple):
    id: str
    """Never changed or reused, since users' config, exemptions and scripts name it."""
    finds: str
    reason: str
    broken: bool = False
    """Something certainly fails: mandatory in the pack, and an error to the doctor."""


class Fault(NamedTuple):
    problem: str
    """It follows the name of whatever has it."""
    remedy: str

    @staticmethod
    def of(lead: str, error: Exception) -> "Fault":
        """Our errors end with their remedy."""
        cause, _, remedy = str(error).rpartition("; ")
        return Fault(f"{lead}: {cause}", remedy)

    def __str__(self) -> str:
        return f"{self.problem}; {self.remedy}"


class NotChecked(Exception):
    """A rule needs something that cannot be known. The message says what."""
