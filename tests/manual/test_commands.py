"""The manual's calls of `eks-spot`. All are parsed, and those that made-up files can serve are run."""

import re
from itertools import pairwise
from pathlib import Path

import pytest
import typer

from eks_spot.cli import app
from tests.builders import BIG, files, node, pod, pods
from tests.command import eks_spot
from tests.manual.pages import PAGES
from tests.manual.shell import samples_of
from tests.scaler.replay_files import write_prices, write_trace

ROOT = typer.main.get_command(app)
SAMPLES = samples_of("eks-spot")
# These need AWS or a cluster. The demo does not, but is slow, and has tests of its own.
ONLY_PARSED = {"snapshot", "prices", "run", "pause", "resume", "demo"}
READ_A_CLUSTER = {"plan", "explain", "rank", "doctor", "status"}
LIVE_OPTIONS = {"--context", "--kubeconfig", "--cluster", "--profile", "--region"}


def write_snapshot(folder, subject="node/any"):
    """With the node or pod that a sample asks about, and with prices for the general pool too."""
    kind, *names = subject.split("/")
    made_up = files(node(names[0] if kind == "node" else "any", BIG, pods(2)), pending=[pod("late")])
    if kind == "pod":
        waiting = next(each for each in made_up.items if each["metadata"]["name"] == "late-1")
        waiting["metadata"] |= dict(zip(("name", "namespace"), reversed(names), strict=False))
    folder.mkdir()
    _, *own_prices = (made_up.write(folder) / "prices.csv").read_text().splitlines()
    write_prices(folder, *own_prices)


def on_made_up_files(name, words, given):
    """Writes the files that the words name. A snapshot takes the place of a live cluster."""
    if given.get("prices"):
        write_prices(Path()).rename(given["prices"])
    if given.get("trace"):
        write_trace(Path(), "web,service,0,60,500m,1Gi,0,").rename(given["trace"])
    if given.get("groups"):
        write_snapshot(Path(given["groups"]))
    if name not in READ_A_CLUSTER:
        return words
    arguments = [given[each.name] for each in ROOT.commands[name].params if each.param_type_name == "argument"]
    arguments = list(filter(None, arguments))
    subject = [arguments.pop()] if name == "explain" else []
    write_snapshot(Path(*arguments or ["made-up"]), *subject)
    kept = [word for before, word in pairwise(["", *words]) if not {before, word} & LIVE_OPTIONS]
    return kept if arguments else ["made-up", *kept]


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_a_sample_works(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, *words = sample
    try:
        given = ROOT.commands[name].make_context(name, list(words)).params
    except typer.Exit as ended:  # an option such as --help has done all the work
        assert not ended.exit_code
        return
    if name not in ONLY_PARSED:
        printed = eks_spot(name, *on_made_up_files(name, words, given), status=None if name == "doctor" else 0)
        assert printed or any(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_a_command_in_running_text_exists_and_has_the_options_shown(page):
    for span in page.code_spans:
        if found := re.match(r"eks-spot ([a-z]+)\b", span):
            known = {option for each in ROOT.commands[found[1]].params for option in each.opts}
            assert set(re.findall(r"--[a-z-]+", span)) <= {*known, "--help"}, span
