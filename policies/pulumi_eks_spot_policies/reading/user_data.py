"""The labels and taints that user data gives a kubelet: nodeadm's, Bottlerocket's, or a call of bootstrap.sh."""

import base64
import email
import gzip
import re
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

import yaml

from eks_spot.rules.mistake import NotChecked
from pulumi_eks_spot_policies.resources import Value

_FLAG = re.compile(r"--(node-labels|register-with-taints)[= ][\"'\\]*((?:\$\(.*?\)|`.*?`|[^\s\"'\\;&|)<>])*)")


@dataclass
class Kubelet:
    """A key may have several values, as when a script has branches."""

    labels: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    taints: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Each is VALUE:EFFECT, as in a template tag."""
    is_complete: bool = True
    """False if a script works some of them out as the node boots."""


@lru_cache(maxsize=256)
def read_kubelet(encoded: str) -> Kubelet | None:
    """None if nothing in it is seen to start a kubelet."""
    try:
        data = base64.b64decode(encoded)
        text = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode("utf-8-sig", errors="replace")
    except (ValueError, OSError, EOFError, zlib.error):
        raise NotChecked("the launch template's userData is not base64") from None
    kubelet, found = Kubelet(), False
    for part in _parts(text):
        found |= _read_bottlerocket(part, kubelet) or _read_node_config(part, kubelet) or _read_script(part, kubelet)
    return kubelet if found else None


def _parts(text: str) -> Iterator[str]:
    message = email.message_from_string(text)
    if not message.is_multipart():
        yield text
        return
    for part in message.walk():
        if isinstance(payload := part.get_payload(decode=True), bytes):
            yield payload.decode(errors="replace")


def _read_bottlerocket(text: str, kubelet: Kubelet) -> bool:
    try:
        settings = Value(tomllib.loads(text))["settings"]["kubernetes"]
    except tomllib.TOMLDecodeError:
        return False
    for key, value in settings["node-labels"].text_entries().items():
        kubelet.labels[key].add(value)
    for key, taint in settings["node-taints"].entries().items():
        kubelet.taints[key].update(taint.texts() or [taint.text()])
    return settings.is_given


def _read_node_config(text: str, kubelet: Kubelet) -> bool:
    documents = []
    with suppress(yaml.YAMLError, ValueError):
        documents = [Value(each) for each in yaml.safe_load_all(text)]
    configs = [each["spec"]["kubelet"] for each in documents if each["kind"].text() == "NodeConfig"]
    for config in configs:
        for taint in config["config"]["registerWithTaints"].each():
            kubelet.taints[taint["key"].text()].add(f"{taint['value'].text()}:{taint['effect'].text()}")
        _read_flags(" ".join(config["flags"].texts()), kubelet)
    return bool(configs)


def _read_script(text: str, kubelet: Kubelet) -> bool:
    commands = re.sub(r"(?m)^\s*#.*", "", text)
    # A variable that holds whole flags may be set anywhere.
    if re.search(r"--kubelet-extra-args[= ][\"']?\$", commands):
        kubelet.is_complete = False
    return _read_flags(commands, kubelet) or "bootstrap.sh" in commands


def _read_flags(text: str, kubelet: Kubelet) -> bool:
    flags = _FLAG.findall(text)
    for flag, items in flags:
        for item in filter(None, re.sub(r"\$\(.*?\)|`.*?`", "$", items).split(",")):
            if re.search(r"[$`{]", item):
                kubelet.is_complete = False
            elif flag == "node-labels":
                key, _, value = item.partition("=")
                kubelet.labels[key].add(value)
            else:
                taint, _, effect = item.partition(":")
                key, _, value = taint.partition("=")
                kubelet.taints[key].add(f"{value}:{effect}")
    return bool(flags)
