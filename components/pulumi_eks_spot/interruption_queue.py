"""The queue from which the scaler learns that AWS is taking a node, and the rule that fills it."""

import json
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from eks_spot import manifests


@dataclass(frozen=True, slots=True)
class InterruptionQueue:
    queue: aws.sqs.Queue
    target: aws.cloudwatch.EventTarget


def interruption_queue(name: str, parent: pulumi.Resource) -> InterruptionQueue:
    child, name = pulumi.ResourceOptions(parent=parent), f"{name}-events"
    rule = aws.cloudwatch.EventRule(
        name,
        description="Tells the eks-spot scaler of instances that AWS is taking",
        event_pattern=json.dumps(manifests.EVENT_PATTERN),
        opts=child,
    )
    # Named after the rule, its ARN is known beforehand, so that it can have its policy from the start.
    queue = aws.sqs.Queue(
        name,
        name=rule.name,
        policy=pulumi.Output.all(rule.name, rule.arn).apply(lambda known: _policy(*known)),
        message_retention_seconds=manifests.RETENTION_SECONDS,
        sqs_managed_sse_enabled=True,
        opts=child,
    )
    target = aws.cloudwatch.EventTarget(name, rule=rule.name, target_id="queue", arn=queue.arn, opts=child)
    return InterruptionQueue(queue, target)


def _policy(name: str, rule_arn: str) -> str:
    _, partition, _, region, account, _ = rule_arn.split(":", 5)
    return json.dumps(manifests.queue_policy(f"arn:{partition}:sqs:{region}:{account}:{name}", rule_arn))
