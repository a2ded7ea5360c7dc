"""Data as YAML and HCL, in which text stays text."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping
from itertools import groupby

import yaml

from eks_spot import __version__


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # kubectl and eksctl take y and n for booleans, and 1e3, 08 and 0o7 for numbers. PyYAML would leave them bare.
    quoted = re.fullmatch(r"[yYnN]|[-+]?[\d._][\w.+-]*", text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else '"' if quoted else None)


_Dumper.add_representer(str, _represent_text)


def yaml_text(documents: Iterable[object]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=1_000_000)


def heading(command: str) -> str:
    return f"Written by `eks-spot {command}` {__version__}."


def comment(paragraphs: Iterable[str]) -> str:
    """For YAML and HCL alike."""
    printable = (re.sub("[^!-~]+", " ", each) for each in paragraphs)
    wrapper = textwrap.TextWrapper(78, break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for each in printable for line in wrapper.wrap(each))


def hcl_text(values: Mapping[str, object]) -> str:
    """Laid out as `tofu fmt` leaves it."""
    return "\n".join(_attributes(values, "")) + "\n"


def _attributes(values: Mapping[str, object], indent: str) -> list[str]:
    # A bare `for` would open an expression.
    names = {key: key if re.fullmatch(r"(?!for$)[A-Za-z_]+", key) else _string(key) for key in values}
    written = [(names[key], _expression(value, indent)) for key, value in values.items()]
    lines = []
    for is_block, run in groupby(written, lambda each: "\n" in each[1]):
        entries = list(run)
        width = 0 if is_block else max(len(name) for name, _ in entries)
        lines += [f"{indent}{name:<{width}} = {text}" for name, text in entries]
    return lines


def _expression(value: object, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, Mapping):
        return "\n".join(["{", *_attributes(value, inner), indent + "}"])
    if isinstance(value, list):
        return "\n".join(["[", *(f"{inner}{_expression(item, inner)}," for item in value), indent + "]"])
    return _string(value) if isinstance(value, str) else json.dumps(value)


def _string(text: str) -> str:
    # In HCL, ${ and %{ open a template. An escaped brace opens none, however many signs stand before it.
    return re.sub(r"(?<=[$%])\{", r"\\u007b", re.sub(r"\\.", _known_to_hcl, json.dumps(text, ensure_ascii=False)))


def _known_to_hcl(escape: re.Match[str]) -> str:
    return {r"\b": r"\u0008", r"\f": r"\u000c"}.get(escape[0], escape[0])
