"""Every sample but those of `eks-spot`, which test_commands.py runs."""

import json
from importlib.util import find_spec

import pytest
import yaml

import pulumi_eks_spot
from eks_spot.model.settings import Settings
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import WithClusters
from tests.components.declared import bare_cluster
from tests.manual.pages import CHECKOUT, PAGES, blocks_in
from tests.manual.shell import commands_in, samples_of

CONFIG_SAMPLES = samples_of("pulumi", "config")
MODULE_SAMPLES = samples_of("python", "-m")


def test_no_sample_escapes_by_another_name_for_its_language():
    known = {"python", "sh", "console", "json", "yaml", "csv", "hcl", "text", ""}
    assert [str(block) for page in PAGES for block in page.blocks if block.language not in known] == []


def test_a_script_is_split_into_its_commands():
    script = "A=1 uv run a --b \\\n 'c; d' # e\nf | g > h && i ''\n" + 'j "$(k l)"'
    found = [",".join(each) for each in commands_in(script) if each]
    assert found == ["a,--b,c; d", "f", "g", "h", "i,", "j,$(k l)", "k,l"]


@pytest.mark.parametrize("block", blocks_in("python"), ids=str)
def test_a_python_sample_runs_as_a_pulumi_program(block, monkeypatch, tmp_path):
    """One that imports nothing goes on from an earlier page, and so may use the components and a `cluster`."""
    (tmp_path / "docker").write_text("#!/bin/sh\n")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    def program():
        given = {} if "import " in block.text else dict(vars(pulumi_eks_spot))
        if given and "cluster = " not in block.text:
            given["cluster"] = bare_cluster()
        exec(compile(block.text, str(block), "exec"), given)

    declared = evaluate(program, account=WithClusters())
    assert len({each.urn for each in declared}) == len(declared)


@pytest.mark.parametrize("block", blocks_in("json", "yaml"), ids=str)
def test_a_sample_of_data_parses(block):
    documents = [json.loads(block.text)] if block.language == "json" else list(yaml.safe_load_all(block.text))
    assert all(isinstance(each, dict | list) for each in documents)


@pytest.mark.parametrize("arguments", CONFIG_SAMPLES.values(), ids=CONFIG_SAMPLES)
def test_a_sample_of_stack_config_names_a_key_of_the_ready_stack(arguments):
    _, path, *value = (each for each in arguments if not each.startswith("--"))
    key, _, inner = path.partition(".")
    assert key in [*yaml.safe_load((CHECKOUT / "Pulumi.yaml").read_bytes())["config"], "aws:region"]
    assert ("--path" in arguments) == bool(inner)
    if key == "scalerSettings":
        assert Settings().with_written([(inner, *value)], "{}") != Settings()


@pytest.mark.parametrize("arguments", MODULE_SAMPLES.values(), ids=MODULE_SAMPLES)
def test_a_sample_that_runs_a_module_names_one_that_exists(arguments):
    assert find_spec(arguments[0])
