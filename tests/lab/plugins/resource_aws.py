"""pulumi-aws's tokens in front of the real Terraform provider that it wraps, aimed at the lab's endpoint.

It takes many seconds to start, so one serves all of a lab's runs of Pulumi. It writes its port to the file it is given.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import boto3
import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, plugin_pb2, provider_pb2, provider_pb2_grpc

from tests.lab.plugins.aws_names import LISTS_OF_ONE, RENAMED, TERRAFORM_NAMES, TOO_NEW, bridged
from tests.lab.plugins.serving import ANY_SIZE, lead_process_group, serve
from tests.lab.programs import installed

_SERVICES = ("autoscaling", "ec2", "ecr", "eks", "events", "iam", "servicequotas", "sqs", "ssm", "sts")
_DELETED_FIRST = {
    "aws:eks/cluster:Cluster": ("eks", "delete_cluster", "name"),
    "aws:sqs/queue:Queue": ("sqs", "delete_queue", "QueueUrl"),
}
"""The provider would go on looking for these for a minute or two, unless it finds them gone already."""


class Engine(engine_pb2_grpc.EngineServicer):
    """For the bridge, which logs to an engine and ends when that does."""

    def Log(self, request, context):
        if request.severity != engine_pb2.DEBUG:
            print(request.message, file=sys.stderr, flush=True)
        return Empty()


def _started_engine():
    server = grpc.server(ThreadPoolExecutor(2))
    engine_pb2_grpc.add_EngineServicer_to_server(Engine(), server)
    serving = grpc.unary_unary_rpc_method_handler(lambda *_: b"\x08\x01")  # a HealthCheckResponse
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": serving})])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    return server, f"127.0.0.1:{port}"


class Provider(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self):
        self._engine, address = _started_engine()
        self._configured = None
        child = subprocess.Popen([installed("pulumi-resource-terraform-provider"), address], stdout=subprocess.PIPE)
        channel = grpc.insecure_channel(f"127.0.0.1:{int(child.stdout.readline())}", ANY_SIZE)
        self._bridge = provider_pb2_grpc.ResourceProviderStub(channel)
        arguments = [str(installed("terraform-provider-aws")), "--include", ",".join(TERRAFORM_NAMES.values())]
        package = self._bridge.Parameterize(provider_pb2.ParameterizeRequest(args={"args": arguments}))
        asked = provider_pb2.GetSchemaRequest(subpackage_name=package.name, subpackage_version=package.version)
        self._schema = json.loads(self._bridge.GetSchema(asked).schema)

    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo(version="7.51.1")

    def CheckConfig(self, request, context):
        return provider_pb2.CheckResponse(inputs=request.news)

    def DiffConfig(self, request, context):
        return provider_pb2.DiffResponse()

    def Configure(self, request, context):
        endpoint = os.environ["AWS_ENDPOINT_URL"]
        assert endpoint.startswith("http://127.0.0.1:"), "this provider only talks to the lab"
        request.ClearField("variables")
        request.args.Clear()
        request.args.update(
            {
                "region": os.environ["AWS_REGION"],
                "endpoints": [dict.fromkeys(_SERVICES, endpoint)],
                "skipCredentialsValidation": True,
                "skipMetadataApiCheck": True,
                # On a busy machine, Go's client now and then closes a connection that has been answered.
                "maxRetries": 3,
            }
        )
        self._configured = self._configured or self._call("Configure", request, context)
        return self._configured

    def Invoke(self, request, context):
        request.tok = _bridged(request.tok, context)
        return self._call("Invoke", request, context)

    def Check(self, request, context):
        # The bridge lets an unknown input pass in silence.
        known = self._schema["resources"][_bridged(request.type, context)]["inputProperties"]
        known = known | {ours: known[theirs] for ours, theirs in RENAMED.get(request.type, {}).items()}
        known |= {name: {} for name in TOO_NEW.get(request.type, ())}
        if unknown := list(self._unknown(MessageToDict(request.news), known)):
            return provider_pb2.CheckResponse(
                failures=[{"property": path, "reason": f"{path} is no input"} for path in unknown]
            )
        if request.type == "aws:eks/nodeGroup:NodeGroup" and "nodeGroupName" not in request.news:
            request.news["nodeGroupName"] = request.name  # the bridge only fills in properties called `name`
        return self._forward("Check", request, context)

    def Diff(self, request, context):
        return self._forward("Diff", request, context)

    def Create(self, request, context):
        return self._forward("Create", request, context)

    def Read(self, request, context):
        return self._forward("Read", request, context)

    def Update(self, request, context):
        return self._forward("Update", request, context)

    def Delete(self, request, context):
        if request.type in _DELETED_FIRST:
            service, operation, parameter = _DELETED_FIRST[request.type]
            getattr(boto3.Session().client(service), operation)(**{parameter: request.id})
        return self._forward("Delete", request, context)

    def Cancel(self, request, context):
        return Empty()  # the next run needs the bridge

    def _unknown(self, value, properties):
        for key, item in value.items():
            if key not in properties:
                yield from [] if key.startswith("__") else [key]
                continue
            reference = properties[key].get("items", properties[key]).get("$ref", "").removeprefix("#/types/")
            nested = self._schema["types"].get(reference, {}).get("properties")
            for each in item if isinstance(item, list) else [item]:
                if nested and isinstance(each, dict):
                    yield from (f"{key}.{path}" for path in self._unknown(each, nested))

    def _forward(self, method, request, context):
        token, renamed = request.type, LISTS_OF_ONE.get(request.type, {})
        request.type = _bridged(token, context)
        request.urn = request.urn.replace(f"{token}::", f"{request.type}::")
        for properties in _structs(request):
            for ours in renamed.keys() & properties.keys():
                properties[renamed[ours]] = [MessageToDict(properties)[ours]]
                del properties[ours]
            _rename(properties, RENAMED.get(token, {}))
        response = self._call(method, request, context)
        for properties in _structs(response):
            _rename(properties, {theirs: ours for ours, theirs in RENAMED.get(token, {}).items()})
            for ours, theirs in renamed.items():
                if theirs in properties:
                    items = MessageToDict(properties)[theirs]
                    properties[ours] = next(iter(items), None) if isinstance(items, list) else items
                    del properties[theirs]
        return response

    def _call(self, method, request, context):
        try:
            return getattr(self._bridge, method)(request)
        except grpc.RpcError as error:
            context.set_trailing_metadata(error.trailing_metadata() or ())
            return context.abort(error.code(), error.details())


def _bridged(token, context):
    if token not in TERRAFORM_NAMES:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"add {token} to the lab's TERRAFORM_NAMES")
    return bridged(token)


def _rename(properties, names):
    for old in names.keys() & properties.keys():
        properties.fields[names[old]].CopyFrom(properties.fields[old])
        del properties[old]


def _structs(message):
    return [
        value for field, value in message.ListFields() if field.message_type and field.message_type.name == "Struct"
    ]


if __name__ == "__main__":
    lead_process_group()
    with Path(sys.argv[1]).open("w") as port_file, redirect_stdout(port_file):
        serve(provider_pb2_grpc.add_ResourceProviderServicer_to_server, Provider())
