"""The scaler's settings, as a Pulumi program gives them."""

from dataclasses import dataclass

import pulumi

from eks_spot.model.errors import BadInput, one_of
from eks_spot.model.settings import Mode, Preset


@dataclass(frozen=True, kw_only=True)
class Scaler:
    mode: str = "on"
    """`on` ranks the groups and consolidates; `observe` only logs what it would do; `off` deploys no scaler."""
    preset: str = "balanced"
    """How large a saving is worth a move: `eager`, `balanced` or `calm`."""
    image: pulumi.Input[str] | None = None
    """An image that is already built. Without it, Docker builds one into a new ECR repository."""

    def __post_init__(self) -> None:
        one_of(Mode, "the scaler's mode", self.mode)
        one_of(Preset, "the scaler's preset", self.preset)
        if isinstance(self.image, str) and len(self.image.split()) != 1:
            raise BadInput(f"the scaler's image is {self.image!r}; give an image reference, or leave it out")

    @property
    def builds_image(self) -> bool:
        return self.mode != Mode.OFF and self.image is None
