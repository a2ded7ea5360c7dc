"""The ConfigMap that holds the scaler's state, with the API server's check of its resourceVersion."""

from eks_spot.model.errors import Conflict
from eks_spot.model.state import State


class StateMap:
    def __init__(self, state: State) -> None:
        self.text = state.dump()
        self.last_saved = state
        """By a scaler, whatever has become of the text since."""
        self.version: int | None = 1
        """None while it does not exist."""
        self._revision = 1

    def save(self, state: State, read_version: int | None) -> int:
        """As the scaler does: a patch under a precondition or, if there is nothing to patch, a create."""
        if self.version not in (None, read_version):
            raise Conflict("the state has been written since it was read")
        self.last_saved = state
        return self.overwrite(state.dump())

    def overwrite(self, text: str) -> int:
        self._revision += 1
        self.text, self.version = text, self._revision
        return self._revision

    def delete(self) -> None:
        self.text, self.version = "", None
