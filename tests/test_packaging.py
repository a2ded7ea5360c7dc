import json
import re
import subprocess
import sys
import tomllib
from importlib.resources import files
from pathlib import Path

import yaml
from packaging.requirements import Requirement

import eks_spot
from tests.command import eks_spot as run

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())


def test_the_sidecars_dependencies_are_the_packages_less_the_components_and_the_page():
    apart = ("pulumi", "tomli-w", "jinja2", "plotly")
    others = [each for each in PROJECT["project"]["dependencies"] if not each.startswith(apart)]
    assert PROJECT["dependency-groups"]["sidecar"] == others


def test_the_images_pins_have_hashes_and_meet_the_bounds():
    text = (files("eks_spot") / "requirements.txt").read_text()
    pins = re.findall(r"^([\w-]+)==(\S+).*\\\n +--hash=sha256:", text, re.MULTILINE)
    assert len(pins) == text.count("==") - text.count(" == ")
    for each in map(Requirement, PROJECT["dependency-groups"]["sidecar"]):
        # One package may have a pin for each version of Python.
        assert {version in each.specifier for name, version in pins if name == each.name} == {True}, each
    assert not [name for name, _ in pins if "pulumi" in name]


def test_pulumi_is_told_that_the_package_has_no_plugin():
    assert json.loads((files("pulumi_eks_spot") / "pulumi-plugin.json").read_text()) == {"resource": False}


def test_there_is_one_version():
    assert run("--version").strip() == eks_spot.__version__ == PROJECT["project"]["version"]


def test_the_installed_pack_differs_from_the_checkouts_only_in_where_it_finds_python():
    own, installed = (
        yaml.safe_load((CHECKOUT / f"policies/PulumiPolicy{part}.yaml").read_bytes()) for part in ("", ".installed")
    )
    assert {**installed, "runtime": own["runtime"]} == own
    assert own["version"] == eks_spot.__version__


def test_the_command_starts_without_the_slow_libraries():
    code = "import sys, eks_spot.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"plotly", "jinja2", "boto3", "eks_spot.sim", "eks_spot.conditions"} & {*loaded}


def test_the_sidecar_refuses_to_start_on_bad_input(tmp_path):
    assert "no scaler to run" in run("run", "--cluster", "c", "--mode", "off", status=2)
    assert "No such file" in run("run", "--cluster", "c", "--prices", tmp_path / "prices.csv", status=2)
    assert "KUBECONFIG" in run("run", "--cluster", "c", status=2)
