"""Prices from a local file, delivered to the scaler's container."""

import gzip
import os
from pathlib import Path

import pulumi
import pytest

from eks_spot.model.errors import BadInput
from pulumi_eks_spot import ExistingCluster, Scaler, ScalerSettings
from pulumi_eks_spot.offline import evaluate, evaluate_ready_stack
from tests.components.accounts import WithClusters
from tests.components.declared import containers_of, of_kind, only, waits_for

HEADER = "time,zone,instance_type,market,usd_per_hour\n"
ROW = "2024-02-02T00:00:00Z,,m5.large,on-demand,0.096\n"


def standalone(path):
    def program():
        Scaler("s", cluster=ExistingCluster("c", cluster="prod"), image="scaler:1", price_file=path)

    return evaluate(program, account=WithClusters())


def text_that_the_scaler_reads(declared):
    deployment, scaler = only(declared, "Deployment"), containers_of(declared)["scaler"]
    (path,) = (Path(each.removeprefix("--prices=")) for each in scaler["args"] if each.startswith("--prices="))
    (mount,), (volume,) = scaler["volumeMounts"], deployment.inputs["spec"]["template"]["spec"]["volumes"]
    assert mount == {"name": volume["name"], "mountPath": str(path.parent), "readOnly": True}
    config_maps = {each.inputs["metadata"]["name"]: each for each in of_kind(declared, "ConfigMap").values()}
    config_map = config_maps[volume["configMap"]["name"]]
    assert f"ConfigMap {config_map.name}" in waits_for(declared, deployment)
    return config_map.inputs["data"][path.name]


def test_the_ready_stack_takes_a_path_from_its_projects_folder(tmp_path, monkeypatch):
    (path := tmp_path / "prices.csv").write_text(HEADER + ROW)
    monkeypatch.chdir(tmp_path)
    config = {"scalerImage": "s:1", "scalerPriceFile": os.path.relpath(path, Path(__file__).parents[2])}
    assert text_that_the_scaler_reads(evaluate_ready_stack(config)) == HEADER + ROW


def test_new_prices_reach_a_scaler_without_a_new_pod(tmp_path):
    (first := tmp_path / "a.csv").write_text(HEADER + ROW)
    (second := tmp_path / "b.csv.gz").write_bytes(gzip.compress((HEADER + ROW + ROW).encode("utf-8-sig")))
    before, after = standalone(str(first)), standalone(second)
    assert text_that_the_scaler_reads(after) == HEADER + ROW + ROW
    assert only(before, "Deployment").inputs == only(after, "Deployment").inputs


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (HEADER.encode(), "a header and no prices"),
        (b"type,price\nm5.large,1\n", "has no column"),
        ((HEADER + ROW.replace("0.096", "free")).encode(), "line 2: usd_per_hour is 'free'"),
        ((HEADER + ROW).encode("utf-16"), "save it as UTF-8"),
        pytest.param((HEADER + ROW * 23_000).encode(), "a ConfigMap at most 1,048,576; keep only", id="too large"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_registered(tmp_path, content, message):
    path = tmp_path / "prices.csv"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(BadInput, match=rf"price_file: .*prices\.csv.*{message}"):
        ScalerSettings(price_file=path)


def test_an_output_is_no_path():
    with pytest.raises(BadInput, match="as a plain string or Path"):
        evaluate(lambda: ScalerSettings(price_file=pulumi.Output.from_input("prices.csv")))
