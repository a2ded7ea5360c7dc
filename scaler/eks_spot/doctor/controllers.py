"""Telling the autoscalers, scalers and termination handlers among what runs, and reducing each to a few facts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from eks_spot.aws.group_settings import GroupSettings
from eks_spot.doctor.examination import Autoscaler, Controller, Examination, Scaler
from eks_spot.kube.programs import Container, Runner
from eks_spot.model import keys
from eks_spot.model.settings import Mode
from eks_spot.rules.command_lines import VARIABLE, names_autoscaler, parse_flags, split, tag_of, upper_limit

_KARPENTER = re.compile(r"(^|/)karpenter([/-]controller)?([:@]|$)")
_TERMINATION_HANDLER = re.compile(r"(node-termination|spot-termination-notice|spot-interrupt)-handler")
_OFF = ("false", "f", "0")


@dataclass
class Controllers:
    autoscalers: list[Autoscaler] = field(default_factory=list)
    scalers: list[Scaler] = field(default_factory=list)
    karpenters: list[Controller] = field(default_factory=list)
    termination_handlers: list[Controller] = field(default_factory=list)
    queue_readers: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By the queue's name."""
    queue_urls: dict[str, str] = field(default_factory=dict)
    """By the same. Karpenter is given none."""

    def add_reader(self, reader: Controller, queue: str) -> None:
        if (name := queue.rstrip("/").rpartition("/")[2]) and reader.replicas and not VARIABLE.search(queue):
            self.queue_readers[name].append(str(reader.id))
            if "://" in queue:
                self.queue_urls[name] = queue

    def enter_in(self, examination: Examination, groups: Sequence[GroupSettings]) -> None:
        for autoscaler in self.autoscalers:
            autoscaler.groups = tuple(each.name for each in groups if _finds(autoscaler, each))
        examination.autoscalers, examination.scalers = self.autoscalers, self.scalers
        examination.karpenters, examination.termination_handlers = self.karpenters, self.termination_handlers


class _Options:
    """A container's flags, with what its own environment says of their variables."""

    def __init__(self, container: Container, namespace: str) -> None:
        self.words = [part for word in (*container.command, *container.args) for part in split(str(word))]
        self.unsettled = ""
        self._flags = parse_flags(self.words)
        self._variables = {
            each.name: namespace if each.value_from else str(each.value)
            for each in container.env
            if not each.value_from or each.value_from.field_ref.field_path == "metadata.namespace"
        }

    def all(self, flag: str) -> list[str]:
        values = [VARIABLE.sub(self._expanded, each) for each in self._flags.get(flag, ())]
        if any(map(VARIABLE.search, values)):
            self.unsettled = f"its --{flag} holds a variable that is only settled in the pod"
        return values

    def last(self, flag: str, default: str = "") -> str:
        return [default, *filter(None, self.all(flag))][-1]

    def is_on(self, flag: str, *, default: bool) -> bool:
        return values[-1].lower() not in _OFF if (values := self.all(flag)) else default

    def flag_or_variable(self, flag: str) -> str:
        """As Karpenter and aws-node-termination-handler take their options."""
        values = self.all(flag)
        return (values[-1] or "true") if values else self._variables.get(flag.upper().replace("-", "_"), "")

    def _expanded(self, reference: re.Match[str]) -> str:
        return self._variables.get(reference[1], reference[0])


def find_controllers(runners: Iterable[tuple[str, Runner]]) -> Controllers:
    found = Controllers()
    for kind, runner in runners:
        metadata, pod = runner.metadata, runner.spec.template.spec
        identity: dict[str, Any] = {"kind": kind, "namespace": metadata.namespace, "name": metadata.name}
        identity["replicas"] = runner.spec.replicas
        for container in () if metadata.deletion_timestamp else pod.containers:
            _add(found, container, identity, pod.service_account_name or "default")
    return found


def _add(found: Controllers, container: Container, identity: Mapping[str, Any], account: str) -> None:
    options, plain = _Options(container, identity["namespace"]), Controller(**identity)
    entitled = {**identity, "container": container.name, "service_account": account}
    program = options.words[0] if container.command and options.words else ""
    if _is_scaler(container, options):
        found.scalers.append(_scaler(options, entitled))
        found.add_reader(plain, options.last("queue"))
    elif names_autoscaler(container.image) or names_autoscaler(program):
        if options.last("cloud-provider", "aws") == "aws":
            found.autoscalers.append(_autoscaler(options, entitled, tag_of(container.image)))
    elif plain.replicas and _KARPENTER.search(container.image):
        found.karpenters.append(plain)
        found.add_reader(plain, options.flag_or_variable("interruption-queue"))
    elif plain.replicas and _TERMINATION_HANDLER.search(container.image) and "windows" not in container.image:
        if options.flag_or_variable("dry-run").lower() in ("", *_OFF):
            found.termination_handlers.append(plain)
        found.add_reader(plain, options.flag_or_variable("queue-url"))


def _is_scaler(container: Container, options: _Options) -> bool:
    # Its image is built by each user, under any name.
    is_ours = container.name == "scaler" or re.search("eks.spot", " ".join([container.image, *options.words]))
    return bool(is_ours and "run" in options.words and options.all("cluster"))


def _scaler(options: _Options, identity: Mapping[str, Any]) -> Scaler:
    return Scaler(
        **identity,
        acts=options.last("mode").lower() == Mode.ON,
        autoscaler_namespace=options.last("autoscaler-namespace", keys.NAMESPACE),
        has_queue=bool(options.last("queue")),
        has_price_file=bool(options.last("prices")),
    )


def _autoscaler(options: _Options, identity: Mapping[str, Any], tag: str) -> Autoscaler:
    discovery = ",".join(each.removeprefix("asg:tag=") for each in options.all("node-group-auto-discovery"))
    writes_status, elects = (options.is_on(flag, default=True) for flag in ("write-status-configmap", "leader-elect"))
    return Autoscaler(
        **identity,
        tag=tag,
        home=options.last("namespace", keys.NAMESPACE),
        expanders=tuple(filter(None, options.last("expander").split(","))),
        status_map=options.last("status-config-map-name", keys.AUTOSCALER_STATUS_CONFIG_MAP) if writes_status else "",
        lease=options.last("leader-elect-resource-name", keys.AUTOSCALER) if elects else "",
        discovery_tags=tuple(filter(None, discovery.split(","))),
        named_groups=tuple(each.split(":", 2)[-1] for each in options.all("nodes")),
        drains=options.is_on("scale-down-enabled", default=True) and options.last("max-drain-parallelism") != "0",
        has_quotas=options.is_on("capacity-quotas-enabled", default=False),
        max_nodes=upper_limit(options.last("max-nodes-total")),
        max_vcpus=upper_limit(options.last("cores-total")),
        unsettled=options.unsettled,
    )


def tags_lacking(autoscaler: Autoscaler, tags: Mapping[str, str]) -> list[str]:
    """Those of its discovery tags that a group does not have."""
    wanted = ((each, *each.partition("=")) for each in autoscaler.discovery_tags)
    return [whole for whole, key, _, value in wanted if key not in tags or value not in ("", tags[key])]


def _finds(autoscaler: Autoscaler, group: GroupSettings) -> bool:
    is_tagged = bool(autoscaler.discovery_tags) and not tags_lacking(autoscaler, group.tags)
    return is_tagged or group.name in autoscaler.named_groups
