"""A service that is spread over the zones, and a job whose pods each get a node that nothing takes away."""

import pulumi
import pulumi_kubernetes as k8s

from pulumi_eks_spot import SpotCluster, SpotNodePool, placement

cluster = SpotCluster("prod")
training = SpotNodePool("training", cluster=cluster, like="c6i.4xlarge", taints={"training": "true:NoSchedule"})


def template(app: str, cpu: str, restart_policy: str) -> k8s.core.v1.PodTemplateSpecArgs:
    resources = k8s.core.v1.ResourceRequirementsArgs(requests={"cpu": cpu, "memory": "1Gi"})
    container = k8s.core.v1.ContainerArgs(name=app, image=f"example.com/{app}:1", resources=resources)
    return k8s.core.v1.PodTemplateSpecArgs(
        metadata=k8s.meta.v1.ObjectMetaArgs(labels={"app": app}),
        spec=k8s.core.v1.PodSpecArgs(containers=[container], restart_policy=restart_policy),
    )


spread = placement.spread_across_zones({"app": "web"}) | placement.prefer_spot()
k8s.apps.v1.Deployment(
    "web",
    spec=k8s.apps.v1.DeploymentSpecArgs(
        replicas=6,
        selector=k8s.meta.v1.LabelSelectorArgs(match_labels={"app": "web"}),
        template=spread.apply(template("web", "500m", "Always")),
    ),
    opts=pulumi.ResourceOptions(provider=cluster.kubernetes_provider),
)

undisturbed = (
    placement.on_pool(training)
    | placement.one_per_node({"app": "train"})
    | placement.on_demand_only()
    | placement.do_not_disrupt()
)
k8s.batch.v1.Job(
    "train",
    metadata=k8s.meta.v1.ObjectMetaArgs(annotations={"pulumi.com/skipAwait": "true"}),
    spec=k8s.batch.v1.JobSpecArgs(parallelism=4, template=undisturbed.apply(template("train", "12", "Never"))),
    opts=pulumi.ResourceOptions(provider=cluster.kubernetes_provider, depends_on=[training]),
)
