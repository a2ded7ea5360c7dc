"""The whole package, in a user's project."""

import json
import os
import shlex
import shutil
from pathlib import Path

import yaml

from tests.installs.commands import environment, run
from tests.lab.programs import BIN, CHECKOUT, REAL_LANGUAGE_HOST, installed

_PACK = ".venv/share/eks-spot/policies"


def commit_working_tree(repository):
    """So that changes count before they are committed, and nothing that git ignores does."""
    run("git", "init", "--quiet", repository, cwd=repository.parent)
    git = ["git", "-c", "user.name=check", "-c", "user.email=check@example.invalid", "-c", "commit.gpgsign=false"]
    run(*git, f"--work-tree={CHECKOUT}", "add", "--all", cwd=repository)
    run(*git, "commit", "--quiet", "--no-verify", "--message=The working tree", cwd=repository)
    run(*git, "reset", "--quiet", "--hard", cwd=repository)
    return repository


def build_wheel(repository):
    """By way of the source distribution, which is so checked too."""
    run("uv", "build", "--quiet", cwd=repository, online=True)
    (wheel,) = repository.glob("dist/*.whl")
    return wheel


class Project:
    def __init__(self, folder):
        self.folder, self._venv = folder, folder / ".venv"
        folder.mkdir()
        run("uv", "venv", "--quiet", cwd=folder)

    def install(self, requirement):
        # Pulumi's real language host lists the packages with pip.
        run("uv", "pip", "install", "--quiet", "--python=.venv", requirement, "pip", cwd=self.folder, online=True)

    def eks_spot(self, *arguments):
        return run(self._venv / "bin/eks-spot", *arguments, cwd=self.folder)

    def check_demo(self):
        shown = json.loads(self.eks_spot("demo", "--json"))
        dollars = {name: each["dollars"] for name, each in shown["replay"]["policies"].items()}
        assert shown["stack"].keys() == {"resources", "groups", "zones", "shapes"}
        assert {tuple(each) for each in shown["rules"].values()} == {("findings", "doubts", "by_exemption")}
        assert shown["stack"]["groups"] == 24, shown["stack"]
        assert {bool(each["findings"]) for each in shown["rules"].values()} == {False}, shown["rules"]
        assert dollars["balanced"] < dollars["autoscaler"] < dollars["on-demand"], dollars
        assert "Plotly.newPlot" in Path(shown["page"]).read_text(encoding="utf-8")

    def check_preview(self):
        # The stand-in for the language host does not read this.
        options = yaml.safe_load((self.folder / _PACK / "PulumiPolicy.yaml").read_bytes())["runtime"]["options"]
        assert (self.folder / _PACK / options["virtualenv"]).resolve() == self._venv

        runtime = {"name": "python", "options": {"toolchain": "pip", "virtualenv": ".venv"}}
        (self.folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": "new", "runtime": runtime}))
        shutil.copy(Path(__file__).with_name("program.py"), self.folder / "__main__.py")
        self._pulumi("stack", "init", "dev")
        output = self._pulumi("preview", "--policy-pack", _PACK)
        assert "no-requests" in output, output
        assert f'"{self._venv}/lib' in output, output

    def _pulumi(self, *arguments):
        return run(
            *(installed("pulumi"), *arguments, "--non-interactive", "--color=never"),
            cwd=self.folder,
            PATH=os.pathsep.join([str(self._language_host().parent), str(BIN), environment()["PATH"]]),
            PULUMI_HOME=str(self.folder / "pulumi-home"),
            PULUMI_BACKEND_URL=self.folder.as_uri(),
            PULUMI_CONFIG_PASSPHRASE="check",
        )

    def _language_host(self):
        # The checkout's root has the tests, and none of the three packages.
        stand_in = [
            "env",
            f"PYTHONPATH={CHECKOUT}",
            f"{self._venv}/bin/python",
            "-m",
            "tests.lab.plugins.language_python",
        ]
        (script := self.folder / "bin/pulumi-language-python").parent.mkdir(exist_ok=True)
        script.write_text(
            f'#!/bin/sh\nexec {shlex.join([REAL_LANGUAGE_HOST] if REAL_LANGUAGE_HOST else stand_in)} "$@"\n'
        )
        script.chmod(0o755)
        return script
