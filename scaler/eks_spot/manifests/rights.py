"""What the autoscaler and the scaler may do, in Kubernetes and in AWS."""

from collections.abc import Sequence

from eks_spot.manifests.admission import pod_policies
from eks_spot.manifests.objects import Manifest, new_object
from eks_spot.manifests.quotas import QUOTA_GROUP, QUOTAS
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Mode

_RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list", "watch")
_SCALERS_READING = (
    "autoscaling:DescribeInstanceRefreshes",
    "ec2:DescribeLaunchTemplates",
    "ec2:DescribeSpotPriceHistory",
    "pricing:GetProducts",
)
_RESIZING = ("autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup")
_COMPLETING = "autoscaling:CompleteLifecycleAction"


def access(rules_in_cluster: object, mode: Mode) -> list[Manifest]:
    """The service account that the autoscaler and its sidecar share, and its rights."""
    name = keys.AUTOSCALER
    return [
        new_object("v1", "ServiceAccount", name, name),
        *(pod_policies(name) if mode is Mode.ON else []),
        *_granted("ClusterRole", name, name, rules_in_cluster),
        *_granted("Role", name, name, _namespace_rules(mode)),
    ]


def cluster_rules(kubernetes_version: str, mode: Mode, quotas: bool = False) -> list[Manifest]:
    core = ["namespaces", "pods", "services", "replicationcontrollers", "persistentvolumeclaims", "persistentvolumes"]
    storage = ["storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"]
    rules = [
        _rule("", core, _READ),
        _rule("", ["nodes"], [*_READ, "update"]),
        _rule("", ["pods/eviction"], ["create"]),
        _rule("", ["events"], ["create", "patch"]),
        _rule("apps", ["statefulsets", "replicasets", "daemonsets"], _READ),
        _rule("batch", ["jobs"], _READ),
        _rule("policy", ["poddisruptionbudgets"], _READ),
        _rule("storage.k8s.io", storage, _READ),
    ]
    # From 1.35 it never starts its loop without these, yet reports itself healthy. 1.34 is where they became stable.
    if int(kubernetes_version.split(".")[1]) >= 34:
        rules.append(_rule("resource.k8s.io", ["deviceclasses", "resourceslices", "resourceclaims"], _READ))
    # It only enforces a quota once it has written in its status that it is valid.
    if quotas:
        rules += [_rule(QUOTA_GROUP, [QUOTAS], _READ), _rule(QUOTA_GROUP, [f"{QUOTAS}/status"], ["patch", "update"])]
    if mode is not Mode.OFF:
        rules += [_rule("", ["resourcequotas", "limitranges"], _READ), _rule("apps", ["deployments"], _READ)]
    # The autoscaler writes nodes with `update` and the scaler with `patch`, so one account can withhold the latter.
    if mode is Mode.ON:
        rules += _changing_rules()
    return rules


def scaler_access(mode: Mode, autoscaler_namespace: object) -> list[Manifest]:
    """Of a scaler with a Deployment of its own.

    The rights to act are objects apart. Pulumi deletes last, so they outlive the pod that hands the cluster back.
    """
    app = keys.SCALER
    watching = [
        _rule("", ["nodes", "pods", "replicationcontrollers", "services", "namespaces", "resourcequotas"], _READ),
        _rule("", ["limitranges", "persistentvolumeclaims", "persistentvolumes"], _READ),
        _rule("apps", ["deployments", "statefulsets", "replicasets", "daemonsets"], _READ),
        _rule("policy", ["poddisruptionbudgets"], _READ),
        _rule("storage.k8s.io", ["csinodes", "volumeattachments"], _READ),
    ]
    own = [
        _rule("", ["configmaps"], ["get"], keys.STATE_CONFIG_MAP),
        _rule("", ["configmaps"], _READ, keys.PAUSE_CONFIG_MAP),
        *_lease_rules(keys.SCALER_LEASE, "patch"),
    ]
    autoscalers = [_rule("", ["configmaps"], _READ, keys.PRIORITY_CONFIG_MAP, keys.AUTOSCALER_STATUS_CONFIG_MAP)]
    objects = [
        new_object("v1", "ServiceAccount", app, app),
        *_granted("ClusterRole", app, app, watching),
        *_granted("Role", app, app, own),
        *_granted("Role", f"{app}-read-priorities", app, autoscalers, autoscaler_namespace),
    ]
    if mode is Mode.ON:
        draining = [*_changing_rules(), _rule("", ["pods/eviction", "events"], ["create"])]
        state = [_rule("", ["configmaps"], ["patch"], keys.STATE_CONFIG_MAP), _rule("", ["configmaps"], ["create"])]
        ranking = [_rule("", ["configmaps"], ["patch"], keys.PRIORITY_CONFIG_MAP)]
        objects += [
            *pod_policies(app),
            *_granted("ClusterRole", f"{app}-drain", app, draining),
            *_granted("Role", f"{app}-write-state", app, state),
            *_granted("Role", f"{app}-write-priorities", app, ranking, autoscaler_namespace),
        ]
    return objects


def iam_policy(cluster: str, mode: Mode, queue_arn: str | None = None) -> Manifest:
    reading = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeAutoScalingInstances",
        "autoscaling:DescribeLaunchConfigurations",
        "autoscaling:DescribeScalingActivities",
        "autoscaling:DescribeTags",
        "ec2:DescribeImages",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeLaunchTemplateVersions",
        "ec2:GetInstanceTypesFromInstanceRequirements",
        "eks:DescribeNodegroup",
        *([] if mode is Mode.OFF else _SCALERS_READING),
    ]
    return _policy(cluster, reading, [*_RESIZING, *([_COMPLETING] if mode is Mode.ON else [])], queue_arn)


def scaler_iam_policy(cluster: str, mode: Mode, queue_arn: str | None = None) -> Manifest:
    reading = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeScalingActivities",
        "ec2:DescribeLaunchTemplateVersions",
        *_SCALERS_READING,
    ]
    return _policy(cluster, reading, [*_RESIZING, _COMPLETING] if mode is Mode.ON else [], queue_arn)


def _policy(cluster: str, reading: Sequence[str], on_groups: Sequence[str], queue_arn: str | None) -> Manifest:
    if keys.cluster_tag(cluster.lower()) == keys.ENABLED_TAG:
        raise BadInput(f"cluster is {cluster!r}, whose tag every cluster's groups have; use one of another name")
    # AWS cannot narrow reading to some resources.
    statements: list[Manifest] = [{"Effect": "Allow", "Action": list(reading), "Resource": "*"}]
    if on_groups:
        # With any value, as in discovery. Otherwise a node could be drained that may not then be ended.
        ours = {"StringLike": {f"aws:ResourceTag/{keys.cluster_tag(cluster)}": "*"}}
        statements.append({"Effect": "Allow", "Action": list(on_groups), "Resource": "*", "Condition": ours})
    if queue_arn:
        receiving = ["sqs:ReceiveMessage", "sqs:DeleteMessage"]
        statements.append({"Effect": "Allow", "Action": receiving, "Resource": queue_arn})
    return {"Version": "2012-10-17", "Statement": statements}


def _changing_rules() -> list[Manifest]:
    # It deletes only a pod whose eviction was refused, on a node that AWS is taking.
    return [_rule("", ["nodes", "pods"], ["patch"]), _rule("", ["pods"], ["delete"])]


def _namespace_rules(mode: Mode) -> list[Manifest]:
    rules = [
        _rule("", ["configmaps"], ["create", *_READ]),
        _rule("", ["configmaps"], ["update", "delete"], keys.AUTOSCALER_STATUS_CONFIG_MAP),
        *_lease_rules(keys.AUTOSCALER, "update"),
    ]
    if mode is not Mode.OFF:
        rules.append(_rule("coordination.k8s.io", ["leases"], ["get", "patch"], keys.SCALER_LEASE))
    if mode is Mode.ON:
        rules.append(_rule("", ["configmaps"], ["patch"], keys.PRIORITY_CONFIG_MAP, keys.STATE_CONFIG_MAP))
    return rules


def _lease_rules(name: str, writing: str) -> list[Manifest]:
    group = "coordination.k8s.io"
    return [_rule(group, ["leases"], ["create"]), _rule(group, ["leases"], ["get", writing], name)]


def _granted(kind: str, name: str, account: str, rules: object, namespace: object = keys.NAMESPACE) -> list[Manifest]:
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": keys.NAMESPACE}],
    }
    return [
        new_object(f"{_RBAC}/v1", kind, name, account, namespace, rules=rules),
        new_object(f"{_RBAC}/v1", f"{kind}Binding", name, account, namespace, **binding),
    ]


def _rule(group: str, resources: Sequence[str], verbs: Sequence[str], *names: str) -> Manifest:
    rule = {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}
    return {**rule, "resourceNames": list(names)} if names else rule
