"""A copy of the ready stack under the real Pulumi engine, with its state in the lab's folder."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import yaml

from tests.lab.programs import BIN, CHECKOUT, REAL_LANGUAGE_HOST, installed, python_module

_STAND_INS = ("language-python", "resource-eks", "resource-docker-build")


class Stack:
    def __init__(self, folder, cloud, plane):
        self.project, self._bin, self._log = folder / "project", folder / "bin", folder / "logs" / "pulumi.log"
        self._docker_calls, self._plane = folder / "docker-calls", plane
        self._aws_port = folder / "aws-provider-port"
        self.environment = {
            "PATH": os.pathsep.join([str(self._bin), str(BIN), os.environ["PATH"]]),
            "PYTHONPATH": str(CHECKOUT),
            "AWS_ENDPOINT_URL": cloud.url,
            "LAB_KUBECONFIG": str(plane.kubeconfig),
            "PULUMI_HOME": str(folder / "pulumi-home"),
            "PULUMI_BACKEND_URL": folder.as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "lab",
            "PULUMI_IGNORE_AMBIENT_PLUGINS": "false",
        }

    @contextmanager
    def aws_provider(self, processes):
        command = [*python_module("tests.lab.plugins.resource_aws"), self._aws_port]
        self._aws_provider = child = processes.start("aws-provider", command, {**os.environ, **self.environment})
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

    def create(self, **config):
        self._bin.mkdir()
        for plugin in _STAND_INS:
            command = python_module(f"tests.lab.plugins.{plugin.replace('-', '_')}")
            if plugin == "language-python" and REAL_LANGUAGE_HOST:
                command = [REAL_LANGUAGE_HOST]
            self._script(f"pulumi-{plugin}", f'exec {shlex.join(command)} "$@"')
        self._point_to_aws_provider()
        self._stand_in_for_dynamic_launcher()
        self.set_docker(running=True)
        self._stand_in_for_get_token()
        shutil.copytree(CHECKOUT / "infra", self.project / "infra", symlinks=True)
        (self.project / ".venv").symlink_to(sys.prefix)
        _copy_for_this_environment(CHECKOUT / "Pulumi.yaml", self.project)
        self.pulumi("stack", "init", "lab")
        self.configure(**config)

    def write(self, program):
        (self.project / "infra/__main__.py").write_text(program)

    def policy_pack(self, program=CHECKOUT / "policies/__main__.py"):
        """The options that run a copy of the pack."""
        (folder := self.project / "policies").mkdir(exist_ok=True)
        shutil.copy(program, folder / "__main__.py")
        _copy_for_this_environment(CHECKOUT / "policies/PulumiPolicy.yaml", folder)
        return [f"--policy-pack={folder}"]

    def configure(self, **config):
        """A list is set item by item, as a key of the type array needs."""
        lists = {key: config.pop(key) for key in list(config) if isinstance(config[key], list)}
        config |= {f"{key}[{index}]": item for key, items in lists.items() for index, item in enumerate(items)}
        pairs = (f"--plaintext={key}={value}" for key, value in config.items())
        self.pulumi("config", "set-all", *["--path"] * bool(lists), *pairs)

    def set_docker(self, *, running):
        self._docker_calls.touch()
        self._script("docker", f'echo "$@" >>{shlex.quote(str(self._docker_calls))}; exit {int(not running)}')

    def docker_builds(self):
        return [line for line in self._docker_calls.read_text().splitlines() if line.startswith("build")]

    def pulumi(self, *arguments, succeeds=True):
        done = subprocess.run(
            [installed("pulumi"), *arguments, "--non-interactive", "--color=never"],
            cwd=self.project,
            env={**os.environ, **self.environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )
        with self._log.open("a") as log:
            log.write(f"$ pulumi {shlex.join(arguments)}\n{done.stdout}\n")
        assert (done.returncode == 0) == succeeds, done.stdout[-6000:]
        return done.stdout

    def up(self):
        return self.pulumi("up", "--yes", "--skip-preview")

    def _point_to_aws_provider(self):
        """A plugin prints its port, and lasts as long as the engine."""
        port = shlex.quote(str(self._aws_port))
        started = f"until [ -s {port} ]; do kill -0 {self._aws_provider.pid} || exit 1; sleep 0.2; done"
        self._script("pulumi-resource-aws", f"{started}; cat {port}; while kill -0 $PPID; do sleep 0.2; done")

    def _stand_in_for_dynamic_launcher(self):
        """The script that ships with the CLI knows only the runtime's options, and its own working directory."""
        usual = '[ "$PULUMI_RUNTIME_TOOLCHAIN" = uv ] && usual=.venv'
        python = '"${PULUMI_RUNTIME_VIRTUALENV:-$usual}/bin/python"'
        self._script("pulumi-resource-pulumi-python", f'{usual}; exec {python} -u -m pulumi.dynamic "$@"')

    def _stand_in_for_get_token(self):
        credential = {
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "kind": "ExecCredential",
            "status": {"token": self._plane.token},
        }
        otherwise = f'exec {shlex.quote(real)} "$@"' if (real := shutil.which("aws")) else "exit 127"
        self._script(
            "aws", f"case $* in *'eks get-token'*) echo {shlex.quote(json.dumps(credential))};; *) {otherwise};; esac"
        )

    def _script(self, name, line):
        (self._bin / name).write_text(f"#!/bin/sh\n{line}\n")
        (self._bin / name).chmod(0o755)


def _copy_for_this_environment(settings, folder):
    """The copy has no project of uv's around it, so the real language host is given the environment instead."""
    project = yaml.safe_load(settings.read_text())
    if REAL_LANGUAGE_HOST:
        project["runtime"]["options"] = {"toolchain": "pip", "virtualenv": sys.prefix}
    (folder / settings.name).write_text(json.dumps(project))
