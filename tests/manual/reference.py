"""The manual's generated tables. Each stands between `<!-- generated: NAME -->` and `<!-- end -->` in its page."""

import inspect
import json
import re
from dataclasses import is_dataclass
from functools import partial

import yaml
from prometheus_client.parser import text_string_to_metric_families

import pulumi_eks_spot
from eks_spot.model.durations import duration_text
from eks_spot.model.errors import listed
from eks_spot.model.setting_parser import PerPool
from eks_spot.model.setting_values import share
from eks_spot.model.settings import SETTABLE, Preset, Settings
from eks_spot.model.windows import Windows
from pulumi_eks_spot import placement
from pulumi_eks_spot.cluster_base import Cluster
from tests.manual.docstrings import field_notes, introduction, parameter_notes, public_attributes
from tests.manual.pages import CHECKOUT
from tests.scaler.monitored import alert_rules, full_exposition

SECTION = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_EXPORTED = [each for name in pulumi_eks_spot.__all__ if inspect.isclass(each := getattr(pulumi_eks_spot, name))]
# Labels whose values are the user's own, or too many to list.
_OPEN_LABELS = {"version", "mode", "pool", "market", "instance_type", "zone", "reason"}
_TEMPLATED = re.compile(r"\{\{ \$(?:labels\.)?(\w+) \}\}")


def regenerated(text):
    return SECTION.sub(lambda found: f"{found[1]}{SECTIONS[found[2]]()}\n{found[3]}", text)


def setting_text(name, preset):
    """A preset's value, as a user would write it."""
    value = getattr(Settings.of(preset), name)
    if value == Windows():
        return "always"
    if isinstance(value, tuple):
        return ",".join(value)
    if name.endswith("_seconds"):
        return duration_text(value)
    return f"{value:.0%}" if SETTABLE[name].read is share else str(value).lower()


def _component(cls):
    arguments = _arguments(cls, parameter_notes(cls))
    outputs = "" if issubclass(cls, Cluster) and not field_notes(cls) else _outputs(cls)
    return "\n\n".join(filter(None, [introduction(cls), arguments, outputs]))


def _arguments(cls, notes):
    rows = [
        (f"`{name}`", _default(each.default), notes.get(name, ""))
        for name, each in inspect.signature(cls).parameters.items()
        if name not in ("name", "opts")
    ]
    return _table(["Argument", "Default", "Meaning"], rows)


def _outputs(cls):
    """Where a class documents attributes, only those are API."""
    notes = field_notes(cls) or dict.fromkeys(public_attributes(cls), "")
    return _table(["Output", "Meaning"], [(f"`{name}`", note) for name, note in notes.items()])


def _default(value):
    if value is inspect.Parameter.empty:
        return "Required"
    return "" if value is None else f'`"{value}"`' if isinstance(value, str) else f"`{value}`"


def _placement_rules():
    def row(rule):
        signature = inspect.signature(rule)
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        return f"`{rule.__name__}{inspect.Signature(bare)}`", introduction(rule)

    offered = [getattr(placement, name) for name in placement.__all__]
    return _table(["Rule", "Effect"], map(row, filter(inspect.isfunction, offered)))


def _stack_config():
    config = yaml.safe_load((CHECKOUT / "Pulumi.yaml").read_bytes())["config"]
    rows = [
        (f"`{key}`", f"`{json.dumps(each['default'])}`" if each["default"] != "" else "", each["description"])
        for key, each in config.items()
    ]
    outputs = re.findall(r'pulumi\.export\("(\w+)"', (CHECKOUT / "infra" / "__main__.py").read_text(encoding="utf-8"))
    named = listed([f"`{each}`" for each in outputs])
    return _table(["Key", "Default", "Meaning"], rows) + f"\n\nThe stack's outputs are {named}."


def _settings(*, by_preset):
    said, rows = field_notes(Settings), []
    for name, setting in SETTABLE.items():
        values = [setting_text(name, preset) for preset in Preset]
        if by_preset == (len(set(values)) > 1):
            scope = "Pool" if isinstance(setting, PerPool) else "Cluster"
            rows.append((f"`{name}`", *(values if by_preset else values[:1]), scope, said[name]))
    columns = [f"`{preset}`" for preset in Preset] if by_preset else ["Default"]
    return _table(["Setting", *columns, "Scope", "Meaning"], rows)


def _metrics():
    families = text_string_to_metric_families(full_exposition())
    # The process's own are the client library's, and exist only on Linux.
    rows = [
        (f"`{each.samples[0].name}`", _labels(each.samples), each.documentation)
        for each in families
        if not each.name.startswith("eks_spot_process_")
    ]
    return _table(["Metric", "Labels", "Meaning"], rows)


def _labels(samples):
    def shown(label):
        values = ", ".join(dict.fromkeys(each.labels[label] for each in samples))
        return f"`{label}`" if label in _OPEN_LABELS else f"`{label}` ({values})"

    return ", ".join(map(shown, samples[0].labels))


def _alerts():
    def row(rule):
        summary = _TEMPLATED.sub(lambda found: found[1].upper(), rule["annotations"]["summary"])
        return f"`{rule['alert']}`", summary, rule.get("for", ""), rule["labels"]["severity"]

    return _table(["Alert", "Says", "After", "Severity"], map(row, alert_rules()))


def _table(columns, rows):
    def line(cells):
        return "|" + "".join(" ".join(["", *cell.replace("|", r"\|").split(), "|"]) for cell in cells)

    return "\n".join([line(columns), "|---" * len(columns) + "|", *map(line, rows)])


SECTIONS = {
    **{
        each.__name__: partial(_arguments, each, field_notes(each)) if is_dataclass(each) else partial(_component, each)
        for each in _EXPORTED
    },
    "cluster-outputs": partial(_outputs, Cluster),
    "placement": _placement_rules,
    "stack-config": _stack_config,
    "preset-settings": partial(_settings, by_preset=True),
    "other-settings": partial(_settings, by_preset=False),
    "metrics": _metrics,
    "alerts": _alerts,
}
