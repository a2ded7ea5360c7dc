"""Auto Scaling groups and managed node groups."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from eks_spot.catalog.instance_types import InstanceType
from eks_spot.model import keys
from eks_spot.model.selectors import Taint
from eks_spot.rules.groups import PERCENTAGE, NodeOutline, discovered_for, member_of
from eks_spot.rules.mistake import NotChecked
from eks_spot.rules.shapes import described
from pulumi_eks_spot_policies.reading.user_data import Kubelet, read_kubelet
from pulumi_eks_spot_policies.resources import Resource, Stack, Value

AUTO_SCALING_GROUP = "aws:autoscaling/group:Group"
MANAGED_GROUP = "aws:eks/nodeGroup:NodeGroup"
LAUNCH_TEMPLATE = "aws:ec2/launchTemplate:LaunchTemplate"
LAUNCH_CONFIGURATION = "aws:ec2/launchConfiguration:LaunchConfiguration"

_HOOK = "aws:autoscaling/lifecycleHook:LifecycleHook"
_TAG = "aws:autoscaling/tag:Tag"
_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
# What AWS puts after the part of a name that is known beforehand.
_SAMPLE_UUID, _SAMPLE_SUFFIX = "00000000-0000-0000-0000-000000000000", "0" * 26


@dataclass(frozen=True)
class Group:
    resource: Resource

    @property
    def inputs(self) -> Value:
        return self.resource.inputs

    @property
    def is_managed(self) -> bool:
        return self.resource.type == MANAGED_GROUP

    @property
    def overrides(self) -> list[Value]:
        return self.inputs["mixedInstancesPolicy"]["launchTemplate"]["overrides"].each()

    @property
    def distribution(self) -> Value:
        return self.inputs["mixedInstancesPolicy"]["instancesDistribution"]

    @property
    def listed_types(self) -> list[Value]:
        if self.is_managed:
            return self.inputs["instanceTypes"].each()
        return [each["instanceType"] for each in self.overrides if each["instanceType"].raw]

    @property
    def requirements(self) -> list[Value]:
        """Of a group that chooses its types by their attributes."""
        return [each["instanceRequirements"] for each in self.overrides if each["instanceRequirements"].raw]

    @property
    def sizes(self) -> Value:
        return self.inputs["scalingConfig"] if self.is_managed else self.inputs

    @property
    def max_size(self) -> int:
        return self.sizes["maxSize"].count() or 0

    @property
    def can_grow(self) -> bool:
        return self.max_size > (self.sizes["minSize"].count() or 0)

    @property
    def is_autoscaled(self) -> bool:
        """EKS gives every managed group the discovery tags."""
        return self.can_grow and (self.is_managed or keys.ENABLED_TAG in self.tags)

    @property
    def on_demand_base(self) -> int:
        return self.distribution["onDemandBaseCapacity"].count() or 0

    @property
    def on_demand_percentage(self) -> int:
        if self.is_managed:
            return 0 if self.inputs["capacityType"].text() == "SPOT" else 100
        # AWS's default is 100, but the provider sends 0 for it whenever the rest of the distribution is given.
        return self.distribution[PERCENTAGE].count() or (0 if self.distribution.is_given else 100)

    @cached_property
    def tags(self) -> dict[str, Value]:
        """Those of its Auto Scaling group, which a managed group's own tags do not reach."""
        own = [] if self.is_managed else self.inputs["tags"].each()
        return {tag["key"].text(): tag["value"] for tag in (*own, *self.resource.attached_tags)}

    def tags_under(self, prefix: str) -> dict[str, str]:
        return {key.removeprefix(prefix): value.text() for key, value in self.tags.items() if key.startswith(prefix)}

    @property
    def discovered_for(self) -> set[str]:
        """The clusters whose autoscalers would find it."""
        return {self.inputs["clusterName"].text()} if self.is_managed else discovered_for(self.tags)

    @property
    def member_of(self) -> set[str]:
        return member_of(self.tags)

    @property
    def real_name(self) -> str:
        """Of its Auto Scaling group, with zeros for any part that AWS has yet to make up."""
        if self.is_managed:
            with suppress(NotChecked):
                for made in self.resource.outputs["resources"].each():
                    for group in made["autoscalingGroups"].each():
                        return group["name"].text()
            return f"eks-{self._name('nodeGroupName')}-{_SAMPLE_UUID}"
        return self._name("name")

    def template(self, stack: Stack) -> Resource | None:
        """Its launch template or configuration, if that is in the stack."""
        mixed = self.inputs["mixedInstancesPolicy"]["launchTemplate"]["launchTemplateSpecification"]
        plain = self.inputs["launchTemplate"]
        named = [mixed["launchTemplateId"], mixed["launchTemplateName"], plain["id"], plain["name"]]
        named.append(self.inputs["launchConfiguration"])
        references = [each.text() for each in named if each.is_known and each.is_given]
        templates = stack.of_type(LAUNCH_TEMPLATE, LAUNCH_CONFIGURATION)
        for template in templates:
            if any(each.raw in references for each in (template.outputs["id"], template.setting("name"))):
                return template
        # The id of a template that is yet to be made is unknown, but the group then depends on it.
        awaited = [template for template in templates if template.urn in self.resource.depends_on]
        if len(awaited) == 1 and not all(each.is_known for each in named):
            return awaited[0]
        for each in named:
            each.text()
        return None

    def termination_hooks(self, stack: Stack) -> list[Value]:
        apart = [each.inputs for each in stack.of_type(_HOOK) if _is_attached(each, self.resource)]
        hooks = [*self.inputs["initialLifecycleHooks"].each(), *apart]
        return [each for each in hooks if each["lifecycleTransition"].text().endswith("_TERMINATING")]

    def buys_spot(self, stack: Stack) -> bool:
        if self.is_managed or self.inputs["mixedInstancesPolicy"].is_given:
            return self.on_demand_percentage < 100
        template = self.template(stack)
        return template is not None and asks_for_spot(template)

    def types(self, stack: Stack) -> list[InstanceType]:
        names = self.listed_types
        if not names and not self.requirements and (template := self.template(stack)):
            names = [template.inputs["instanceType"]]
        default = [Value("t3.medium")] if self.is_managed and not self.inputs["launchTemplate"].is_given else []
        return [described(name.text()) for name in names or default if name.is_given]

    def kubelet(self, stack: Stack) -> Kubelet | None:
        if self.is_managed:
            taints = {
                each["key"].text(): {f"{each['value'].text()}:{_EFFECTS.get(each['effect'].text())}"}
                for each in self.inputs["taints"].each()
            }
            labels = {key: {value} for key, value in self.inputs["labels"].text_entries().items()}
            return Kubelet(labels, taints, is_complete=False)
        template = self.template(stack)
        if template is None:
            return None
        if template.type == LAUNCH_TEMPLATE:
            return read_kubelet(template.inputs["userData"].text())
        plain = template.inputs["userData"].text()
        return read_kubelet(
            base64.b64encode(plain.encode()).decode() if plain else template.inputs["userDataBase64"].text()
        )

    def node(self, stack: Stack) -> NodeOutline:
        """The labels and taints of its nodes, from all that speaks of them."""
        labels, taints = self.tags_under(keys.LABEL_TAG_PREFIX), [*self.tags_under(keys.TAINT_TAG_PREFIX).items()]
        # User data is unknown while the cluster is new, so tags that describe the node are taken at their word.
        if (self.is_managed or not labels) and (kubelet := self.kubelet(stack)):
            labels |= {key: min(values) for key, values in kubelet.labels.items()}
            taints += [(key, text) for key, texts in kubelet.taints.items() for text in texts]
        if self.is_managed:
            labels[keys.MANAGED_MARKET_LABEL] = self.inputs["capacityType"].text("ON_DEMAND")
            with suppress(NotChecked):
                labels["eks.amazonaws.com/nodegroup"] = self._name("nodeGroupName")
        with suppress(NotChecked):
            if types := self.types(stack):
                labels[keys.ARCH_LABEL] = types[0].architecture.in_kubernetes
        return NodeOutline(labels, [taint for key, text in taints if (taint := Taint.parse(key, text))])

    def _name(self, key: str) -> str:
        prefix = self.inputs[f"{key}Prefix"].text()
        if prefix and not (self.resource.outputs[key].is_known and self.resource.outputs[key].is_given):
            return prefix + _SAMPLE_SUFFIX
        return self.resource.setting(key).text(f"{self.resource.name}-0000000")


def read_group(resource: Resource) -> Group | None:
    return Group(resource) if resource.type in (AUTO_SCALING_GROUP, MANAGED_GROUP) else None


def read_self_managed_group(resource: Resource) -> Group | None:
    return Group(resource) if resource.type == AUTO_SCALING_GROUP else None


def stack_of(resources: Sequence[Resource], *, untagged_groups: bool = True) -> Stack:
    """Less the groups that are not for Kubernetes."""
    tagged = _with_attached_tags(resources)
    return Stack([each for each in tagged if not _is_for_something_else(each, if_untagged=not untagged_groups)])


def _is_for_something_else(resource: Resource, *, if_untagged: bool) -> bool:
    with suppress(NotChecked):
        if group := read_self_managed_group(resource):
            untagged = not any("k8s.io/" in key or "kubernetes.io/" in key for key in group.tags)
            return untagged and (if_untagged or "AmazonECSManaged" in group.tags)
    return False


def _with_attached_tags(resources: Sequence[Resource]) -> list[Resource]:
    tags = [each for each in resources if each.type == _TAG]
    return [
        replace(each, attached_tags=[tag.inputs["tag"] for tag in tags if _is_attached(tag, each)])
        if read_group(each)
        else each
        for each in resources
    ]


def _is_attached(part: Resource, group: Resource) -> bool:
    with suppress(NotChecked):
        return part.inputs["autoscalingGroupName"].text() == Group(group).real_name
    return group.urn in part.depends_on


def asks_for_spot(template: Resource) -> bool:
    inputs = template.inputs
    return inputs["instanceMarketOptions"]["marketType"].text() == "spot" or inputs["spotPrice"].is_given
