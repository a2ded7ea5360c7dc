"""The light lab: a snapshot on a real control plane, with no Pulumi and no moto."""

from tests.lab.light.lab import LightLab, running_light_lab

__all__ = ["LightLab", "running_light_lab"]
