"""The scaler's settings, as a Pulumi program gives them."""

from dataclasses import dataclass, field
from os import PathLike

import pulumi

from eks_spot.model.errors import BadInput, one_of
from eks_spot.model.settings import Mode, Preset
from pulumi_eks_spot.arguments import check_flag
from pulumi_eks_spot.inputs import derive, holds_output
from pulumi_eks_spot.price_text import checked_price_text
from pulumi_eks_spot.setting_arguments import SettingsInput, checked_texts


@dataclass(frozen=True, kw_only=True)
class ScalerSettings:
    """How the scaler runs beside a ClusterAutoscaler."""

    mode: str | None = None
    """`on` ranks the groups and consolidates; `observe` only logs what it would do; `off` deploys no scaler.
    By default `on` in a SpotCluster, and `observe` on any other cluster."""
    preset: pulumi.Input[str] = "balanced"
    """How large a saving is worth a move: `eager`, `balanced` or `calm`."""
    settings: SettingsInput | None = None
    """Overrides of the preset, such as {"windows": "Mon-Fri 10:00-16:00 Europe/Berlin", "movable_kinds": ["Job"]}.
    By default none."""
    image: pulumi.Input[str] | None = None
    """An image that is already built. Without it, Docker builds one into a new ECR repository."""
    interruption_queue: bool = True
    """With False there is no queue, and so no termination hook: for a cluster where something else, such as
    aws-node-termination-handler, drains the nodes that AWS takes."""
    price_file: str | PathLike[str] | None = None
    """A local CSV file of prices, for a cluster that cannot reach the Pricing API. If it has only on-demand rows,
    spot prices still come from EC2. By default all prices come from AWS."""
    _price_text: str | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.mode, pulumi.Output):
            raise BadInput("the scaler's mode is an Output; it decides which resources exist, so give a string")
        if self.mode is not None:
            one_of(Mode, "the scaler's mode", self.mode)
        if not isinstance(self.preset, pulumi.Output):
            self._checked_preset()
        if not holds_output(self.settings):
            self._checked_texts()
        if isinstance(self.image, str) and len(self.image.split()) != 1:
            raise BadInput(f"the scaler's image is {self.image!r}; give an image reference, or leave it out")
        check_flag("interruption_queue", self.interruption_queue)
        if self.price_file is not None:
            object.__setattr__(self, "_price_text", checked_price_text(self.price_file))

    def _checked_preset(self) -> pulumi.Input[Preset]:
        return derive(one_of, Preset, "the scaler's preset", self.preset)

    def _checked_texts(self) -> pulumi.Input[dict[str, str]]:
        return derive(checked_texts, "the scaler's settings", self.settings)

    @property
    def _builds_image(self) -> bool:
        return self.mode != Mode.OFF and self.image is None
