"""The rules as CrossGuard policies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pulumi_policy import (
    EnforcementLevel,
    Policy,
    PolicyConfigSchema,
    PolicyResource,
    ReportViolation,
    ResourceValidationArgs,
    ResourceValidationPolicy,
    StackValidationArgs,
    StackValidationPolicy,
)
from pulumi_policy.proxy import UNKNOWN_STRING_VALUE, UnknownValueError

from pulumi_eks_spot_policies.reading.groups import stack_of
from pulumi_eks_spot_policies.resources import UNKNOWN, Resource, Value
from pulumi_eks_spot_policies.rule import Rule, judge
from pulumi_eks_spot_policies.rules import RULES

_EXEMPT = {
    "type": "object",
    "description": "From a resource's name or URN to the reason why this rule should pass it.",
    "additionalProperties": {"type": "string", "pattern": r"\S"},
}


def policies(*, untagged_groups: bool = True, self_exemption: bool = True) -> list[Policy]:
    """
    :param untagged_groups: With False, an Auto Scaling group with no Kubernetes tag is taken to be for something else.
    :param self_exemption: With False, only the pack's config can exempt a resource, and not its own tag or annotation.
    """
    pack = _Pack(untagged_groups, self_exemption)
    return [pack.policy(rule) for rule in RULES]


class _Pack:
    def __init__(self, untagged_groups: bool, self_exemption: bool) -> None:
        self._untagged_groups, self._self_exemption = untagged_groups, self_exemption
        self._inputs: dict[str, Resource] = {}

    def policy(self, rule: Rule) -> Policy:
        properties: dict[str, dict[str, Any]] = {"exempt": _EXEMPT}
        if limit := rule.threshold:
            schema = {"type": "integer", "minimum": 0, "default": limit.default, "description": limit.description}
            properties[limit.key] = schema
        common: dict[str, Any] = {
            "name": rule.id,
            "description": rule.reason,
            "enforcement_level": EnforcementLevel.MANDATORY if rule.mandatory else EnforcementLevel.ADVISORY,
            "config_schema": PolicyConfigSchema(properties),
        }
        if rule.needs_stack:
            return StackValidationPolicy(validate=partial(self._validate_stack, rule), **common)
        return ResourceValidationPolicy(validate=partial(self._validate_resource, rule), **common)

    def _validate_resource(self, rule: Rule, args: ResourceValidationArgs, report: ReportViolation) -> None:
        self._inputs[args.urn] = resource = _resource(args)
        self._report(rule, [resource], args.get_config(), report)

    def _validate_stack(self, rule: Rule, args: StackValidationArgs, report: ReportViolation) -> None:
        self._report(rule, [self._with_inputs(each) for each in args.resources], args.get_config(), report)

    def _with_inputs(self, final: PolicyResource) -> Resource:
        """The engine shows a stack policy only outputs, and before a cluster exists its objects have none."""
        resource = _resource(final)
        outputs = resource.inputs if final.props else Value(UNKNOWN)
        return replace(
            resource,
            inputs=self._inputs[final.urn].inputs if final.urn in self._inputs else outputs,
            outputs=outputs,
            depends_on=[each.urn for sources in final.property_dependencies.values() for each in sources],
        )

    def _report(
        self, rule: Rule, resources: Sequence[Resource], config: Mapping[str, Any], report: ReportViolation
    ) -> None:
        stack = stack_of(resources, untagged_groups=self._untagged_groups)
        verdict = judge(rule, stack, config, self_exemption=self._self_exemption)
        for resource, message in verdict.findings:
            report(message, resource.urn)
        if verdict.unchecked:
            # The only way for a mandatory policy to say something without failing the preview.
            doubt = UnknownValueError(UNKNOWN_STRING_VALUE, [])
            doubt.message = verdict.doubts
            raise doubt


def _resource(given: ResourceValidationArgs | PolicyResource) -> Resource:
    return Resource(
        type=given.resource_type,
        name=given.name,
        urn=given.urn,
        inputs=Value(_plain(given.props)),
        ignore_changes=list(given.opts.ignore_changes),
        provider_urn=given.provider.urn if given.provider else "",
        provider_inputs=Value(_plain(given.provider.props) if given.provider else None),
    )


def _plain(proxy: Any) -> Any:
    def item(key: Any) -> Any:
        try:
            return _plain(proxy[key])
        except UnknownValueError:
            return UNKNOWN

    if isinstance(proxy, Mapping):
        return {key: item(key) for key in proxy}
    if isinstance(proxy, Sequence) and not isinstance(proxy, str):
        return [item(index) for index in range(len(proxy))]
    return proxy
