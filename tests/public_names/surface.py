"""Every public name, one to a line, read from the code."""

import inspect
import re
from pathlib import Path

import typer
import yaml
from prometheus_client.parser import text_string_to_metric_families

import pulumi_eks_spot
from eks_spot.cli import app
from eks_spot.doctor import RULE_IDS
from eks_spot.model import keys
from eks_spot.model.cluster import Mark
from eks_spot.model.comparison import Policy
from eks_spot.model.settings import SETTABLE, Mode, OptOut, Preset, SingleReplicas
from eks_spot.planner import Reason
from pulumi_eks_spot import placement
from pulumi_eks_spot.network import Network
from pulumi_eks_spot_policies import RULES
from tests.manual.docstrings import field_notes, public_attributes
from tests.public_names.json_keys import json_keys
from tests.scaler.monitored import alert_rules, full_exposition

RECORD = Path(__file__).with_name("recorded.txt")
_CHECKOUT = Path(__file__).parents[2]
_CHOICES = {
    "mode": Mode,
    "preset": Preset,
    "opt-out": OptOut,
    "single_replicas": SingleReplicas,
    "replay policy": Policy,
    "reason": Reason,
    "mark": Mark,
}


def recorded_names():
    return set(RECORD.read_text(encoding="utf-8").splitlines())


def present_names():
    return {
        *_exported(pulumi_eks_spot),
        *_exported(placement),
        *(f"python SpotCluster.network.{name}" for name in field_notes(Network)),
        *_ready_stack(),
        *(f"setting {name}" for name in SETTABLE),
        *(f"{kind} {each}" for kind, choices in _CHOICES.items() for each in choices),
        *(f"pack rule {rule.id}" for rule in RULES),
        *(f"pack rule {rule.id} {rule.threshold.key}" for rule in RULES if rule.threshold),
        *(f"doctor rule {rule}" for rule in RULE_IDS),
        *_metrics(),
        *(f"alert {rule['alert']}" for rule in alert_rules()),
        *_command_line("eks-spot", typer.main.get_command(app)),
        *json_keys(),
        *_keys(),
    }


def _exported(module):
    prefix = "".join(f"{part}." for part in module.__name__.split(".")[1:])
    for name in module.__all__:
        thing, title = getattr(module, name), f"python {prefix}{name}"
        yield title
        if inspect.isfunction(thing) or (inspect.isclass(thing) and not issubclass(thing, Warning)):
            yield from (f"{title}({argument})" for argument in _arguments(thing))
        if inspect.isclass(thing):
            yield from (f"{title}.{attribute}" for attribute in _attributes(thing))
    if module is placement:
        yield from (f"python {prefix}Placement.apply({each})" for each in _arguments(placement.Placement().apply))


def _arguments(function):
    """One that may be given by position must keep that too."""
    for place, each in enumerate(inspect.signature(function).parameters.values(), 1):
        position = "" if each.kind is each.KEYWORD_ONLY else f"{place}: "
        if not each.name.startswith("_"):
            yield position + each.name + ("" if each.default is each.empty else f"={each.default!r}")


def _attributes(cls):
    """Where a class documents attributes, only those are API."""
    own = [each for each in cls.__mro__ if each.__module__.startswith("pulumi_eks_spot.")]
    return [name for each in own for name in field_notes(each)] or public_attributes(cls)


def _ready_stack():
    for key, each in yaml.safe_load((_CHECKOUT / "Pulumi.yaml").read_bytes())["config"].items():
        yield f"stack config {key}: {each['type']} = {each['default']!r}"
    program = (_CHECKOUT / "infra" / "__main__.py").read_text(encoding="utf-8")
    yield from (f"stack output {name}" for name in re.findall(r'pulumi\.export\("(\w+)"', program))


def _metrics():
    for family in text_string_to_metric_families(full_exposition()):
        # The process's own are the client library's, and exist only on Linux.
        for sample in () if family.name.startswith("eks_spot_process_") else family.samples:
            yield f"metric {sample.name}"
            yield from (f"metric {sample.name} {label}" for label in sample.labels)


def _command_line(path, command):
    yield f"command {path}"
    for each in command.params:
        # An argument's name is never typed.
        yield from (f"command {path} {flag}" for flag in (*each.opts, *each.secondary_opts) if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command_line(f"{path} {name}", inner)


def _keys():
    """Those that the project has chosen. The others are Kubernetes', AWS's or the autoscaler's to change."""
    texts = (value for name, value in vars(keys).items() if name.isupper() and isinstance(value, str))
    chosen = [*(each for each in texts if "eks-spot" in each), keys.AUTOSCALER, keys.STATE_KEY, keys.SCALER_PORT]
    return [f"key {each}" for each in chosen]
