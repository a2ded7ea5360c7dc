"""A stand-in for Pulumi's Python language host. It ignores `toolchain`, and uses the interpreter that runs it."""

import asyncio
import os
import runpy
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pulumi
from pulumi.runtime.proto import language_pb2, language_pb2_grpc, plugin_pb2

from tests.lab.plugins.serving import lead_process_group, serve


class Host(language_pb2_grpc.LanguageRuntimeServicer):
    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo()

    def GetRequiredPackages(self, request, context):
        return language_pb2.GetRequiredPackagesResponse()

    def InstallDependencies(self, request, context):
        return iter(())

    def Run(self, request, context):
        command = [sys.executable, "-u", "-m", __spec__.name, "--program", sys.argv[-1]]
        done = subprocess.run(command, input=request.SerializeToString(), cwd=request.pwd, check=False)
        return language_pb2.RunResponse(bail=done.returncode != 0)

    def RunPlugin(self, request, context):
        assert request.kind == "analyzer", "the lab runs no Python plugin but a policy pack"
        folder = request.info.program_directory
        child = subprocess.Popen(
            [sys.executable, "-u", "-m", "pulumi.policy", *request.args, folder],
            cwd=folder,
            env=os.environ | dict(pair.split("=", 1) for pair in request.env),
            stdout=subprocess.PIPE,
        )
        context.add_callback(child.kill)
        for line in child.stdout:
            yield language_pb2.RunPluginResponse(stdout=line)
        yield language_pb2.RunPluginResponse(exitcode=child.wait())


def run_program(engine):
    request = language_pb2.RunRequest.FromString(sys.stdin.buffer.read())
    pulumi.runtime.set_all_config(dict(request.config), list(request.configSecretKeys))
    settings = pulumi.runtime.Settings(
        project=request.project,
        stack=request.stack,
        organization=request.organization,
        monitor=request.monitor_address,
        engine=engine,
        parallel=request.parallel,
        dry_run=request.dryRun,
        root_directory=request.info.root_directory,
    )
    pulumi.runtime.configure(settings)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.set_default_executor(ThreadPoolExecutor(4 * max(request.parallel, 1)))
    loop.set_exception_handler(lambda *_: None)

    def program():
        runpy.run_path(request.info.entry_point, run_name="__main__")

    try:
        loop.run_until_complete(pulumi.runtime.run_in_stack(program))
    except Exception as error:  # noqa: BLE001 - reported as the real host does
        pulumi.log.error(str(error) if isinstance(error, pulumi.RunError) else traceback.format_exc())
        sys.exit(1)


if __name__ == "__main__":
    if sys.argv[1] == "--program":
        run_program(sys.argv[2])
    else:
        lead_process_group()
        serve(language_pb2_grpc.add_LanguageRuntimeServicer_to_server, Host())
