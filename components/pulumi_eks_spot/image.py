"""Building the sidecar's image into the stack's own ECR repository."""

import os
import subprocess
from pathlib import Path

import pulumi
import pulumi_aws as aws
import pulumi_docker_build as docker_build

import eks_spot
from eks_spot.catalog.instance_types import Architecture
from eks_spot.model.errors import BadInput
from pulumi_eks_spot.inputs import derive

CONTEXT = Path(eks_spot.__file__).parent


def require_docker() -> None:
    """The build comes a quarter of an hour into the first update, which is too late to learn that it cannot run."""
    try:
        subprocess.run(["docker", "info"], capture_output=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        cause = "Docker is not installed" if isinstance(error, FileNotFoundError) else "`docker info` fails"
        message = (
            f"The scaler's image is built with Docker, and {cause}. Either start Docker, or point DOCKER_HOST at one; "
            f"or build {CONTEXT} elsewhere and give it as the scaler's image= (config scalerImage); "
            'or do without the scaler, with ScalerSettings(mode="off") (config scalerMode).'
        )
        if not pulumi.runtime.is_dry_run():
            raise BadInput(message) from error
        pulumi.log.warn(f"{message} The update will stop here, before it creates the cluster.")


def build_image(name: str, architecture: pulumi.Input[Architecture], parent: pulumi.Resource) -> pulumi.Output[str]:
    """Returns the image by its digest."""
    repository = aws.ecr.Repository(
        f"{name}-scaler".lower(), force_delete=True, opts=pulumi.ResourceOptions(parent=parent)
    )
    token = aws.ecr.get_authorization_token_output(
        registry_id=repository.registry_id, opts=pulumi.InvokeOutputOptions(parent=parent)
    )
    image = docker_build.Image(
        f"{name}-scaler",
        # The path is an input, and an absolute one would be a change on each colleague's machine.
        context={"location": Path(os.path.relpath(CONTEXT)).as_posix()},
        platforms=[derive(lambda known: docker_build.Platform(f"linux/{known.in_kubernetes}"), architecture)],
        tags=[pulumi.Output.concat(repository.repository_url, ":", eks_spot.__version__)],
        push=True,
        build_on_preview=False,
        registries=[
            {
                "address": repository.repository_url,
                "username": token.user_name,
                "password": pulumi.Output.secret(token.password),
            }
        ],
        # Deleting would use the token in the state, which expires in 12 hours. The repository takes its images along.
        opts=pulumi.ResourceOptions(parent=parent, retain_on_delete=True),
    )
    return pulumi.Output.concat(repository.repository_url, "@", image.digest)
