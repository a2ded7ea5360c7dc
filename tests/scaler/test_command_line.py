"""What every command has in common."""

import os
import shlex
import subprocess
import sys

import pytest
import typer

from eks_spot import __version__
from eks_spot.cli import app
from tests.builders import BIG, files, node, pod, pods
from tests.command import eks_spot

ROOT = typer.main.get_command(app)
SLOW = {"boto3", "botocore", "httpx2", "lightkube", "numpy", "highspy", "plotly", "pulumi", "prometheus_client"}


@pytest.mark.parametrize("name", ROOT.commands)
def test_help_fits_80_columns_and_has_json_and_examples_that_parse(name):
    text = eks_spot(name, "-h")
    assert max(map(len, text.splitlines())) <= 80
    assert "--json" in text
    examples = [
        line.strip()
        for line in text.partition("Examples:")[2].replace("\\\n", "").splitlines()
        if "  eks-spot " in line
    ]
    assert any(shlex.split(example)[1] == name for example in examples)
    for example in examples:
        _, command, *words = shlex.split(example.partition("|")[0].partition(">")[0])
        ROOT.commands[command].make_context(command, words)


def test_alone_it_lists_every_command_with_a_whole_sentence():
    listing = eks_spot().partition("Commands:")[2].partition("Examples:")[0]
    assert [line.split()[0] for line in listing.strip().splitlines()] == list(ROOT.commands)
    assert "..." not in listing


def test_it_starts_without_any_slow_library():
    code = "import sys, eks_spot.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not SLOW.intersection(loaded)


def test_version():
    assert eks_spot("--version") == f"{__version__}\n"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["plna"], "Did you mean 'plan'"),
        (["plan", "--prest", "calm"], "--preset"),
        (["plan", "--preset", "fast"], "'balanced'"),
        (["snapshot"], "see `eks-spot snapshot --help`"),
        (["plan", "two\nlines"], "two lines is not a folder"),
        (["plan"], "set KUBECONFIG"),
        (["plan", "--preset", "fast"], "'--preset': 'fast' is not"),
        (["plan", "prod"], "or --context NAME for a live cluster"),
        (["doctor", "prod"], "or --context NAME for a live cluster"),
        (["--context", "prod", "plan"], "put it after"),
        (["explain", "a", "b", "c"], "'b c' is not one node or pod"),
        (["explain", "pod/shop/web-1", "-n", "blog"], "names another"),
    ],
)
def test_a_mistake_is_one_line_with_its_remedy(words, said):
    assert said in eks_spot(*words, status=2)


def test_the_shell_completes_commands_and_options(monkeypatch):
    monkeypatch.setenv("_EKS_SPOT_COMPLETE", "complete_bash")
    for typed, expected in {"eks-spot doc": "doctor", "eks-spot plan --pres": "--preset"}.items():
        monkeypatch.setenv("COMP_WORDS", typed)
        monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
        assert eks_spot().split() == [expected]


@pytest.mark.parametrize("words", [["plan"], ["rank"], ["status"], ["explain", "pod/shop/late-1"], ["doctor"]])
def test_output_fits_80_columns_with_long_names_and_has_no_colour_if_asked(words, tmp_path, monkeypatch):
    long = {
        **BIG,
        "name": "eks-general-purpose-workers-20260101000000000000000001-9ac5e1f2-0b1c-4d5e-8f90-a1b2c3d4e5f6",
    }
    nodes = [node(f"ip-192-168-100-10{each}.ap-southeast-2.compute.internal", long, pods(2)) for each in range(3)]
    folder = files(*nodes, pending=[pod("late", "7")]).write(tmp_path)
    for name, value in {"COLUMNS": "80", "FORCE_COLOR": "1", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    text = eks_spot(words[0], folder, *words[1:], status=None)
    assert "\x1b" not in text
    # Outside a table a name stays whole, to be copied.
    assert all(len(line) <= 80 or len(line.split()) == 1 for line in text.splitlines())


def test_a_reader_that_stops_early_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "eks_spot", "shapes", "--json"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert not done.stderr
