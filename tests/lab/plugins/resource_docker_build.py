"""A stand-in for pulumi-docker-build's plugin. It builds nothing, and pushes a manifest made from the context's hash.

As in the real one: a preview builds unless told not to; a diff looks at the context and ignores the registry's
password, so the state keeps an old one; and when that has expired, a refresh only warns, while a delete fails.
The lab's tokens expire at once.
"""

import hashlib
import json
import subprocess
from pathlib import Path

import boto3
import grpc
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc
from pulumi.runtime.rpc import UNKNOWN

from tests.lab.plugins.serving import lead_process_group, serve


class Provider(provider_pb2_grpc.ResourceProviderServicer):
    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo(version="0.0.22")

    def Configure(self, request, context):
        return provider_pb2.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    def Check(self, request, context):
        return provider_pb2.CheckResponse(inputs=request.news)

    def Diff(self, request, context):
        old, new = MessageToDict(request.olds), MessageToDict(request.news)
        same = all(old[key] == new[key] for key in ("context", "platforms", "tags")) and old["contextHash"] == _hash(
            new
        )
        return provider_pb2.DiffResponse(changes="DIFF_NONE" if same else "DIFF_SOME")

    def Create(self, request, context):
        return provider_pb2.CreateResponse(
            id="image", properties=_build(MessageToDict(request.properties), request.preview)
        )

    def Update(self, request, context):
        return provider_pb2.UpdateResponse(properties=_build(MessageToDict(request.news), request.preview))

    def Read(self, request, context):
        return provider_pb2.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)

    def Delete(self, request, context):
        context.abort(grpc.StatusCode.UNKNOWN, "403 Forbidden: Your authorization token has expired")


def _hash(inputs):
    folder = Path(inputs["context"]["location"])
    ignored = [line.removeprefix("**/") for line in (folder / ".dockerignore").read_text().splitlines()]
    assert (folder / "Dockerfile").exists()
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not set(ignored) & set(path.parts))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _build(inputs, preview):
    if not preview or inputs.get("buildOnPreview", True):
        subprocess.run(["docker", "build", *inputs["platforms"]], check=True)
    outputs = {**inputs, "contextHash": _hash(inputs), "digest": UNKNOWN}
    if not preview:
        repository, tag = inputs["tags"][0].split("/", 1)[1].split(":")
        manifest = {"mediaType": "application/vnd.oci.image.manifest.v1+json", "layers": [{"digest": _hash(inputs)}]}
        pushed = boto3.client("ecr").put_image(
            repositoryName=repository, imageTag=tag, imageManifest=json.dumps(manifest)
        )
        outputs["digest"] = pushed["image"]["imageId"]["imageDigest"]
    return outputs


if __name__ == "__main__":
    lead_process_group()
    serve(provider_pb2_grpc.add_ResourceProviderServicer_to_server, Provider())
