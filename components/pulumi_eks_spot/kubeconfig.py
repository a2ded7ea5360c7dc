"""A kubeconfig that signs in as the identity that Pulumi uses for AWS, and holds no token."""

import json

import pulumi
import pulumi_aws as aws

from pulumi_eks_spot.lookups import aws_provider_of


def chosen_profile(resource: pulumi.Resource) -> pulumi.Input[str | None]:
    """One named in the provider or the config. AWS_PROFILE is left out: it reaches kubectl anyway, and is personal."""
    provider = aws_provider_of(resource)
    if not isinstance(provider, aws.Provider):
        return pulumi.Config("aws").get("profile")
    # A preview takes a profile that is not set for an unknown one, which would show a new kubeconfig each time.
    return provider.profile.apply(lambda name: name if isinstance(name, str) else None, run_with_unknowns=True)


def new_kubeconfig(cluster: str, region: str, endpoint: str, certificate_authority: str) -> str:
    command = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "aws",
        "args": ["--region", region, "eks", "get-token", "--cluster-name", cluster, "--output", "json"],
    }
    server = {"server": endpoint, "certificate-authority-data": certificate_authority}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": cluster,
        "clusters": [{"name": cluster, "cluster": server}],
        "users": [{"name": cluster, "user": {"exec": command}}],
        "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": cluster}}],
    }
    return json.dumps(document)


def with_identity(kubeconfig: str, profile: str | None, role_arn: str | None) -> str:
    options = [f"--{name}={value}" for name, value in [("profile", profile), ("role-arn", role_arn)] if value]
    if not options:
        return kubeconfig
    document = json.loads(kubeconfig)
    for user in document["users"]:
        user["user"]["exec"]["args"] += options
    return json.dumps(document)
