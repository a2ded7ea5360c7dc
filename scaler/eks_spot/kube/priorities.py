"""What the expander's ConfigMap says. Apart from the calls that write it, whose client is slow to import."""

from dataclasses import dataclass

from eks_spot.kube import wire
from eks_spot.model import keys

# By this line the scaler tells its own text from one that the user, Helm or Terraform has applied since.
_MARK = "# Ranked by eks-spot"
HEADER = f"{_MARK}, which undoes edits. For new tiers, replace the whole text, this line included.\n"


@dataclass(frozen=True, slots=True)
class Priorities:
    text: str
    """What the expander goes by."""
    tiers: str
    """What the user asks for."""


def read_priorities(config_map: wire.ConfigMap) -> Priorities:
    text, annotations = config_map.data.get(keys.PRIORITY_KEY, ""), config_map.metadata.annotations
    saved = annotations.get(keys.DECLARED_TIERS, annotations.get(keys.ADOPTED_TIERS, ""))
    return Priorities(text.replace(HEADER, "", 1), text if is_the_users(config_map) else saved)


def is_the_users(config_map: wire.ConfigMap) -> bool:
    declared = keys.DECLARED_TIERS in config_map.metadata.annotations
    return not declared and _MARK not in config_map.data.get(keys.PRIORITY_KEY, "")
