"""The Cluster Autoscaler, as a Deployment or as a release of its Helm chart, and its priority ConfigMap."""

import re
from dataclasses import dataclass
from functools import cached_property

from eks_spot.model import keys
from eks_spot.model.tiers import Tiers
from eks_spot.rules.command_lines import VARIABLE, names_autoscaler, parse_flags, split, tag_of
from eks_spot.rules.mistake import NotChecked
from pulumi_eks_spot_policies.reading.groups import Group
from pulumi_eks_spot_policies.reading.kubernetes import name_of, namespace_of
from pulumi_eks_spot_policies.resources import UNKNOWN, Resource, Value

_RELEASE = "kubernetes:helm.sh/v3:Release"


@dataclass(frozen=True)
class Autoscaler:
    resource: Resource
    pod: Value
    """Its pod's spec, or the chart's values, which have the same keys for placement."""
    container: Value | None = None
    """None for a release."""

    @cached_property
    def _words(self) -> list[Value]:
        if self.container is None:
            return self._words_of_release()
        given = [self.container["command"], self.container["args"]]
        return [word for each in given for word in (each.each() if each.is_known else [each])]

    @cached_property
    def _flags(self) -> dict[str, list[str]]:
        return parse_flags(part for word in self._words for part in (split(word.text()) if word.is_known else ["-"]))

    def values_of(self, flag: str) -> list[str]:
        """A word that is not known matters only to a flag that no other word gives."""
        if values := list(filter(None, self._flags.get(flag, []))):
            return [VARIABLE.sub(self._variable, value) for value in values]
        for word in self._words:
            word.text()
        if self.container is None and self.resource.inputs["valueYamlFiles"].is_given:
            raise NotChecked("its values are in files, which a policy cannot read")
        return []

    def flag(self, name: str, default: str = "") -> str:
        return [default, *self.values_of(name)][-1]

    @property
    def expanders(self) -> list[str]:
        return self.flag("expander").split(",")

    @property
    def tag(self) -> str:
        if self.container is None:
            return self.pod["image"]["tag"].text()
        return tag_of(self.container["image"].text())

    @property
    def cluster(self) -> str:
        """The name in its discovery tags, if they are the usual ones."""
        tags = ",".join(self.values_of("node-group-auto-discovery"))
        names = re.findall(rf"(?:{re.escape(keys.cluster_tag(''))}|kubernetes\.io/cluster/)([\w-]+)", tags)
        return next((name for name in names if name != "enabled"), "")

    def manages(self, group: Group) -> bool:
        return group.is_autoscaled and (not self.cluster or self.cluster in group.discovered_for | group.member_of)

    def _words_of_release(self) -> list[Value]:
        """As the chart writes them."""
        values, extra, custom = self.pod, self.pod["extraArgs"], self.pod["customArgs"]

        def word(flag: str, value: Value, default: str = "") -> Value:
            return Value(f"--{flag}{value.text(default)}") if value.is_known else value

        if not custom.is_known or custom.is_given:
            return custom.each() if custom.is_known else [custom]
        cluster = values["autoDiscovery"]["clusterName"]
        namespace = self.resource.inputs["namespace"]
        return [
            word("cloud-provider=", values["cloudProvider"], "aws"),
            word("namespace=", namespace if namespace.raw else self.resource.provider_inputs["namespace"], "default"),
            *([word(f"node-group-auto-discovery={keys.cluster_tag('')}", cluster)] if cluster.raw else []),
            *([word(f"{name}=", value) for name, value in extra.entries().items()] if extra.is_known else [extra]),
        ]

    def _variable(self, reference: re.Match[str]) -> str:
        for variable in self.container["env"].each() if self.container else ():
            if variable["name"].text() != reference[1]:
                continue
            if variable["valueFrom"]["fieldRef"]["fieldPath"].text() == "metadata.namespace":
                return namespace_of(self.resource)
            if variable["value"].is_given:
                return variable["value"].text()
        raise NotChecked(f"a flag holds {reference[0]}, which is only settled in the pod")


@dataclass(frozen=True)
class PriorityMap:
    resource: Resource
    priorities: Value

    @property
    def is_release(self) -> bool:
        return self.resource.type == _RELEASE

    @property
    def name(self) -> str:
        return keys.PRIORITY_CONFIG_MAP if self.is_release else name_of(self.resource)

    @property
    def namespace(self) -> str:
        return _release_namespace(self.resource) if self.is_release else namespace_of(self.resource)

    @property
    def names_its_namespace(self) -> bool:
        return self.resource.inputs["metadata"]["namespace"].is_given

    @property
    def is_surely_one(self) -> bool:
        """A ConfigMap whose name or data is not known may be something else, and that raises NotChecked."""
        known = self.resource.inputs["metadata"]["name"].raw == keys.PRIORITY_CONFIG_MAP
        return known or (self.priorities.is_given and bool(self.name))

    def tiers(self) -> Tiers:
        """Raises BadInput."""
        # The chart takes the text, or the same thing as a map.
        if entries := self.priorities.entries():
            return Tiers.of({key: each.texts() or each.raw for key, each in entries.items()})
        return Tiers.parse(self.priorities.text())

    def is_read_by(self, autoscaler: Autoscaler) -> bool:
        return (self.name, self.namespace) == (keys.PRIORITY_CONFIG_MAP, autoscaler.flag("namespace", keys.NAMESPACE))


def read_autoscaler(resource: Resource) -> Autoscaler | None:
    if _is_release(resource):
        return Autoscaler(resource, resource.inputs["values"])
    if resource.kind != "Deployment":
        return None
    pod = resource.inputs["spec"]["template"]["spec"]
    if not pod["containers"].is_known:
        return Autoscaler(resource, pod, pod["containers"])
    return next((Autoscaler(resource, pod, each) for each in pod["containers"].each() if _runs_autoscaler(each)), None)


def read_priority_map(resource: Resource) -> PriorityMap | None:
    if _is_release(resource):
        priorities = resource.inputs["values"]["expanderPriorities"]
        return PriorityMap(resource, priorities) if priorities.raw else None
    if resource.kind != "ConfigMap":
        return None
    priorities, name = resource.inputs["data"][keys.PRIORITY_KEY], resource.inputs["metadata"]["name"].raw
    # Many an application has priorities of its own, so the key alone is not enough.
    hinted = re.search("expander|autoscaler", f"{resource.name} {name}", re.IGNORECASE)
    meant_for_it = (hinted and priorities.raw) or (name is UNKNOWN and (hinted or priorities.raw))
    return PriorityMap(resource, priorities) if name == keys.PRIORITY_CONFIG_MAP or meant_for_it else None


def _is_release(resource: Resource) -> bool:
    return resource.type == _RELEASE and keys.AUTOSCALER in str(resource.inputs["chart"].raw)


def _release_namespace(release: Resource) -> str:
    return release.inputs["namespace"].text() or release.provider_inputs["namespace"].text("default")


def _runs_autoscaler(container: Value) -> bool:
    if not container.is_known:
        return True  # for all that can be told, and so each rule says that it could not check
    image = container["image"]
    signs = [image.raw, container["command"].raw, *([] if image.is_known else [container["name"].raw])]
    if not image.is_known and re.search("--(cloud-provider|node-group-auto-discovery)", str(container["args"].raw)):
        return True
    return any(names_autoscaler(str(sign)) for sign in signs)
