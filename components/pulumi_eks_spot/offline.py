"""Evaluates a Pulumi program with no engine and no AWS, and returns what it declares.

`python -m pulumi_eks_spot.offline` prints the ready stack's resources as JSON, for `eks-spot demo`.
"""

import asyncio
import contextvars
import json
import runpy
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pulumi
import yaml
from google.protobuf import json_format  # type: ignore[import-untyped]
from pulumi.runtime import MockCallArgs, MockResourceArgs, Mocks
from pulumi.runtime.mocks import MockEngine, MockMonitor, MockSettings

from eks_spot.catalog.instance_types import known_types

PROJECT = "eks-spot"
REGION = "us-east-1"
ACCOUNT = "123456789012"
_ISSUER = "oidc.example/id/0"
_RESOURCE_REFERENCE = {"4dabf18193072939515e22adb298388d": "5cf8f73096256a8f31e491e813e4eb8e"}
"""The signature that Pulumi's protocol gives one."""


@dataclass(frozen=True, slots=True)
class Declared:
    type: str
    name: str
    urn: str
    id: str
    inputs: dict[str, Any]
    depends_on: list[str]
    ignore_changes: list[str]
    replacement_trigger: Any
    retain_on_delete: bool
    deleted_with: str
    provider: str


class SampleAccount(Mocks):
    """An account in which every call succeeds, and every zone offers every instance type."""

    def new_resource(self, args: MockResourceArgs) -> tuple[str | None, dict[str, Any]]:
        name = args.inputs.get("name", f"{args.name}-0000000")
        made_up: dict[str, Any] = {"name": name, "arn": f"arn:aws:sample::{ACCOUNT}:{name}"}
        match args.typ:
            case "aws:ec2/launchTemplate:LaunchTemplate":
                made_up |= {"latestVersion": 1}
            case "aws:ecr/repository:Repository":
                made_up |= {"repositoryUrl": f"ecr.example/{name}", "registryId": ACCOUNT}
            case "aws:sqs/queue:Queue":
                made_up |= {"url": f"https://sqs.example/{name}", "arn": f"arn:aws:sqs:{REGION}:{ACCOUNT}:{name}"}
            case "aws:cloudwatch/eventRule:EventRule":
                made_up |= {"arn": f"arn:aws:events:{REGION}:{ACCOUNT}:rule/{name}"}
            case "docker-build:index:Image":
                made_up |= {"digest": "sha256:" + "0" * 64}
            case "eks:index:Cluster":
                made_up |= {
                    "kubeconfigJson": json.dumps({"users": [{"user": {"exec": {"args": ["eks", "get-token"]}}}]})
                }
            case "aws:iam/openIdConnectProvider:OpenIdConnectProvider":
                made_up |= {"arn": f"arn:aws:iam::{ACCOUNT}:oidc-provider/{_ISSUER}"}
            case "aws:eks/cluster:Cluster":
                made_up |= {
                    "identities": [{"oidcs": [{"issuer": f"https://{_ISSUER}"}]}],
                    "endpoint": "https://eks.example",
                    "certificateAuthority": {"data": "c2FtcGxl"},
                    "kubernetesNetworkConfig": {"serviceIpv4Cidr": "172.20.0.0/16"},
                    "vpcConfig": {"clusterSecurityGroupId": "sg-00000000000000000"},
                }
        return f"{args.name}-id", {**args.inputs, **made_up}

    def call(self, args: MockCallArgs) -> tuple[dict[str, Any], list[tuple[str, str]]]:
        answers: dict[str, dict[str, Any]] = {
            "getRegion": {"region": REGION},
            "getCallerIdentity": {"arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/deployer/sample"},
            "getAddonVersion": {"version": "v0.0.0-eksbuild.1"},
            "getPartition": {"partition": "aws"},
            "getAvailabilityZones": {
                "names": [f"{REGION}{letter}" for letter in "abcde"],
                "zoneIds": [f"use1-az{number}" for number in (1, 2, 4, 6, 3)],
            },
            "getInstanceTypeOfferings": {"instanceTypes": list(known_types())},
            "getParameter": {"insecureValue": "ami-00000000000000000"},
            "getAuthorizationToken": {"userName": "AWS", "password": "sample"},
        }
        answer = answers.get(args.token.rpartition(":")[2])
        return answer or {}, [] if answer else [(args.token, "the sample account has no answer to this")]


class _Recorder(MockMonitor):
    def __init__(self, mocks: Mocks) -> None:
        super().__init__(mocks)
        self.declared: list[Declared] = []

    def RegisterResource(self, request: Any) -> Any:
        if "clusterSecurityGroup" in request.object:
            # The mock would fetch the resource from this worker thread, on a loop that nothing runs.
            request.object["clusterSecurityGroup"] = request.object["clusterSecurityGroup"]["urn"]
        response = super().RegisterResource(request)  # type: ignore[no-untyped-call]
        if request.type == "eks:index:Cluster":
            # The real component is a plugin, which registers this child and returns a reference to it.
            asked = type(request)(
                type="aws:eks/cluster:Cluster", name=f"{request.name}-eksCluster", parent=response.urn
            )
            asked.object.update(_control_plane_inputs(asked.name, json_format.MessageToDict(request.object)))
            child = self.RegisterResource(asked)
            response.object["eksCluster"] = {**_RESOURCE_REFERENCE, "urn": child.urn, "id": child.id}
        self.declared.append(
            Declared(
                type=request.type,
                name=request.name,
                urn=response.urn,
                id=response.id,
                inputs=json_format.MessageToDict(request.object),
                depends_on=list(request.dependencies),
                ignore_changes=list(request.ignoreChanges),
                replacement_trigger=json_format.MessageToDict(request.replacement_trigger),
                retain_on_delete=request.retainOnDelete,
                deleted_with=request.deletedWith,
                provider=request.provider,
            )
        )
        return response


def _control_plane_inputs(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "name": f"{name}-0000000",
        "version": given.get("version"),
        "tags": given.get("clusterTags"),
        "accessConfig": {"authenticationMode": given.get("authenticationMode")},
        "vpcConfig": {key: given.get(key) for key in ("endpointPublicAccess", "publicAccessCidrs")},
    }


def evaluate(
    program: Callable[[], object],
    *,
    config: Mapping[str, str] | None = None,
    preview: bool = False,
    account: Mocks | None = None,
) -> list[Declared]:
    recorder = _Recorder(account or SampleAccount())

    def body() -> None:
        program()

    async def run() -> None:
        # As under the real host. Each Output that waited for a failed one would otherwise log that error again.
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        pulumi.runtime.set_all_config(
            {key if ":" in key else f"{PROJECT}:{key}": value for key, value in (config or {}).items()}
        )
        # Without a set of its own, it would wait for the outputs that an earlier, failed evaluation left.
        own = {"monitor": recorder, "engine": MockEngine(None), "outputs": set(), "callbacks": None}
        pulumi.runtime.configure(MockSettings(project=PROJECT, stack="demo", dry_run=preview, **own))  # type: ignore[no-untyped-call]
        await pulumi.runtime.run_in_stack(body)

    # Pulumi keeps its settings in context variables; an empty context lets evaluations follow one another.
    contextvars.Context().run(asyncio.run, run())
    return recorder.declared


def evaluate_ready_stack(config: Mapping[str, str] | None = None) -> list[Declared]:
    packaged, checkout = Path(__file__).with_name("ready_stack"), Path(__file__).parents[2]
    folder = packaged if packaged.exists() else checkout
    project = yaml.safe_load((folder / "Pulumi.yaml").read_bytes())
    given = {key: entry["default"] for key, entry in project["config"].items() if "default" in entry}
    defaults = {key: value if isinstance(value, str) else json.dumps(value) for key, value in given.items()}
    program = str(folder / project["main"] / "__main__.py")
    return evaluate(lambda: runpy.run_path(program), config={**defaults, **(config or {})})


if __name__ == "__main__":
    # With an image given, the program does not look for Docker.
    json.dump([asdict(each) for each in evaluate_ready_stack({"scalerImage": "eks-spot:sample"})], sys.stdout)
