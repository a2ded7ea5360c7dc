"""Every tag, label, annotation, taint and object name that the components and the scaler agree on."""

NAMESPACE = "kube-system"
AUTOSCALER = "cluster-autoscaler"
"""Names the Deployment, its service account and roles, and the autoscaler's own Lease."""
PRIORITY_CONFIG_MAP = "cluster-autoscaler-priority-expander"
PRIORITY_KEY = "priorities"
STATE_CONFIG_MAP = "eks-spot-state"
STATE_KEY = "state"
PAUSE_CONFIG_MAP = "eks-spot-pause"
"""While it exists, nothing is moved. Pulumi never declares it, so that it outlives `pulumi up`."""
SCALER_LEASE = "eks-spot"
SCALER = "eks-spot"
"""Names the Deployment, service account and roles of a scaler that runs apart from the autoscaler."""
AUTOSCALER_STATUS_CONFIG_MAP = "cluster-autoscaler-status"
TERMINATION_HOOK = "eks-spot-drain"
"""The only lifecycle hook that the scaler completes."""
TERMINATION_HOOK_SECONDS = 300
SCALER_PORT = 8086

# Tags on Auto Scaling groups
ENABLED_TAG = "k8s.io/cluster-autoscaler/enabled"
LABEL_TAG_PREFIX = "k8s.io/cluster-autoscaler/node-template/label/"
TAINT_TAG_PREFIX = "k8s.io/cluster-autoscaler/node-template/taint/"
RESOURCE_TAG_PREFIX = "k8s.io/cluster-autoscaler/node-template/resources/"
POOL_TAG = "eks-spot/pool"
POOL_MAX_NODES_TAG = "eks-spot/pool-max-nodes"
POOL_MAX_VCPUS_TAG = "eks-spot/pool-max-vcpus"
POOL_MAX_GPUS_TAG = "eks-spot/pool-max-gpus"
POOL_LIMIT_TAGS = (POOL_MAX_NODES_TAG, POOL_MAX_VCPUS_TAG, POOL_MAX_GPUS_TAG)
"""In the order of PoolSize."""
PRIORITY_TAG = "eks-spot/priority"
SETTING_TAG_PREFIX = "eks-spot/setting/"
"""With a setting's name, the tag that overrides it for the group's nodes."""

EXEMPTION_PREFIX = "eks-spot/exempt."
"""With a rule's id, the tag or annotation whose value says why the policy pack should pass a resource."""

# Labels on nodes
POOL_LABEL = "eks-spot/pool"
MARKET_LABEL = "eks-spot/capacity-type"
MANAGED_MARKET_LABEL = "eks.amazonaws.com/capacityType"
SPOT_LABELS = {
    MARKET_LABEL: ("spot",),
    MANAGED_MARKET_LABEL: ("SPOT",),
    "karpenter.sh/capacity-type": ("spot",),
    "node.kubernetes.io/lifecycle": ("spot",),
    "node-lifecycle": ("spot",),
    "lifecycle": ("spot", "Ec2Spot"),
}
"""How our pools, managed node groups, Karpenter, Terraform modules and eksctl mark a spot node."""
SYSTEM_LABEL = "eks-spot/system"
HOSTNAME_LABEL = "kubernetes.io/hostname"
OS_LABEL = "kubernetes.io/os"
ARCH_LABEL = "kubernetes.io/arch"
ZONE_LABEL = "topology.kubernetes.io/zone"
REGION_LABEL = "topology.kubernetes.io/region"
INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
EBS_ZONE_LABEL = "topology.ebs.csi.aws.com/zone"
ACCELERATOR_LABEL = "k8s.amazonaws.com/accelerator"
ACCELERATOR = "nvidia"
"""That label's value on a pool's GPU nodes. The autoscaler's limits count GPUs under this name."""
NO_LOAD_BALANCERS_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"
OLDER_LABELS = {
    OS_LABEL: "beta.kubernetes.io/os",
    ARCH_LABEL: "beta.kubernetes.io/arch",
    ZONE_LABEL: "failure-domain.beta.kubernetes.io/zone",
    REGION_LABEL: "failure-domain.beta.kubernetes.io/region",
    INSTANCE_TYPE_LABEL: "beta.kubernetes.io/instance-type",
}
"""Nodes still carry these twins, and old charts still select on them."""

# Labels on pods
TEMPLATE_HASH_LABEL = "pod-template-hash"

GPU = "nvidia.com/gpu"
"""Both the resource and the taint of GPU nodes."""

# Taints
SYSTEM_TAINT = "CriticalAddonsOnly"
DRAINING_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/eks-spot-draining"
"""The prefix keeps it out of the autoscaler's node templates, where it would block the group's scale-up."""
CLOSED_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/eks-spot-closed"
AVOIDED_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/eks-spot-avoided"
UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable"
AUTOSCALER_DELETION_TAINT = "ToBeDeletedByClusterAutoscaler"
AUTOSCALER_CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler"
PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "aws-node-termination-handler/",
    "eks.amazonaws.com/nodegroup",
    *(f"{kind}-taint.cluster-autoscaler.kubernetes.io/" for kind in ("status", "startup", "ignore")),
    AUTOSCALER_DELETION_TAINT,
    AUTOSCALER_CANDIDATE_TAINT,
)
"""Prefixes of those that come and go, and so say nothing of a group's next node."""

# Annotations
BULLETIN = "eks-spot/bulletin"
"""On the Lease: what the scaler says of itself."""
IRSA_ROLE = "eks.amazonaws.com/role-arn"
MARKS = "eks-spot/marks"
"""What the scaler has set on a node, so that it lifts that and nothing of the user's."""
RELEASED = "eks-spot/released"
"""On a pod that the scaler has taken out of its ReplicaSet, so that its successor starts first."""
UNPRUNED = {
    "argocd.argoproj.io/sync-options": "Prune=false",
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
}
"""On a released pod too. Argo CD would prune one that has its application's label and no owner."""
SINGLE_REPLICA = "eks-spot/single-replica"
"""On a pod: overrides the setting single_replicas."""
DECLARED_TIERS = "eks-spot/tiers"
"""On the priority ConfigMap: the priorities that a Pulumi program gives. With it, the text is never the user's."""
ADOPTED_TIERS = "eks-spot/original-priorities"
"""On the priority ConfigMap: the user's own text, while the scaler's ranking stands in its place."""
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_TO_EVICT_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
SCALE_UP_DELAY = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def cluster_tag(cluster: str) -> str:
    """With ENABLED_TAG, marks a group as one that this cluster's autoscaler and scaler may resize."""
    return f"k8s.io/cluster-autoscaler/{cluster}"
