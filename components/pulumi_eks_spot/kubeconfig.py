"""Making the kubeconfig sign in as the identity that created the cluster, which is its only admin."""

import json

import pulumi
import pulumi_aws as aws


def chosen_profile(resource: pulumi.Resource) -> pulumi.Input[str | None]:
    """One named in the provider or the config. AWS_PROFILE is left out: it reaches kubectl anyway, and is personal."""
    provider = resource.get_provider("aws:index:Provider")
    return provider.profile if isinstance(provider, aws.Provider) else pulumi.Config("aws").get("profile")


def with_identity(kubeconfig: str, profile: str | None, role_arn: str | None) -> str:
    options = [f"--{name}={value}" for name, value in [("profile", profile), ("role-arn", role_arn)] if value]
    if not options:
        return kubeconfig
    document = json.loads(kubeconfig)
    for user in document["users"]:
        user["user"]["exec"]["args"] += options
    return json.dumps(document)
