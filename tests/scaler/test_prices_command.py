"""`eks-spot prices`, against the lab's stand-in for AWS."""

import gzip
import json
import time
from datetime import UTC, datetime
from functools import cache

import pytest
from typer.testing import CliRunner

from eks_spot.aws import session
from eks_spot.aws.session import new_session
from eks_spot.catalog.instance_types import known_types
from eks_spot.cli import app
from eks_spot.conditions import general_pool
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.groups import Market
from eks_spot.model.times import parse_time, time_text
from eks_spot.price_file import read_price_rows, read_prices
from tests.builders import files, group
from tests.lab.cloud import market
from tests.lab.cloud.replies import json_reply, xml_reply
from tests.lab.cloud.server import Cloud
from tests.scaler.replay_files import write_trace
from tests.scaler.served_cluster import ServedCluster
from tests.scaler.test_aws import create_groups

DAY = 86_400
ONE = "--instance-types=m5.large"


@pytest.fixture(scope="module")
def running_cloud():
    cloud = Cloud()
    yield cloud
    cloud.stop()


@cache
def shared_session(profile, region):
    """Each new one loads EC2's model again."""
    return new_session(profile, region)


@pytest.fixture
def cloud(running_cloud, monkeypatch):
    """Its Price List is one page, and its formula also prices the types that are newer than moto."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", running_cloud.url)
    monkeypatch.setattr(session, "new_session", shared_session)
    monkeypatch.setattr(market, "INSTANCE_TYPES", ("m5.large", "c5.large"))
    monkeypatch.setattr(running_cloud.market, "on_demand", lambda name: known_types()[name].vcpus / 20)
    return running_cloud


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def serve_history(cloud, monkeypatch, changes):
    """As EC2 documents it: the changes in the span and the last before it, here newest first and one to a page."""

    def answer(query):
        start, end = (
            parse_time(name, query[name]) if name in query else time.time() for name in ("StartTime", "EndTime")
        )
        times = [max(at for at in changes if at <= start), *(at for at in sorted(changes) if start < at <= end)][::-1]
        page = int(query.get("NextToken", 0))
        record = {
            "instanceType": "m5.large",
            "availabilityZone": "us-east-1a",
            "spotPrice": changes[times[page]],
            "timestamp": datetime.fromtimestamp(times[page], UTC),
        }
        result = {"spotPriceHistorySet": [record], "nextToken": page + 1 if times[page + 1 :] else ""}
        return xml_reply({"DescribeSpotPriceHistoryResponse": result}, item="item")

    monkeypatch.setattr(cloud.market, "describe_spot_price_history", answer)


def test_by_default_it_saves_the_general_pools_prices_and_replay_reads_them(cloud, monkeypatch, tmp_path):
    monkeypatch.setattr(market, "INSTANCE_TYPES", known_types())
    done = run("prices", path := tmp_path / "prices.csv.gz", "--with-gpus")
    assert (done.stdout, done.stderr.startswith("Saved ")) == ("", True)
    assert gzip.decompress(path.read_bytes()).startswith(b"time,zone,")
    prices, types = read_prices(path, time.time()), {name for each in general_pool(["a"]) for name in each.types}
    assert all(prices.spot[name, "us-east-1f"] == cloud.market.spot(name, "us-east-1f") for name in types)
    assert all(prices.on_demand[name] == cloud.market.on_demand(name) for name in {*types, "g4dn.xlarge"})

    trace = write_trace(tmp_path, "web,service,0,900,1,1Gi,0,", "train,job,0,900,1,1Gi,1,")
    result = json.loads(run("replay", trace, "--prices", path, "--policy=on-demand,autoscaler", "--json").stdout)
    assert (result["warnings"], result["pods"]) == ([], 2)
    assert result["spot_discount"]["share"] > 0.4


def test_a_history_has_the_price_at_its_start_and_each_change(cloud, monkeypatch, tmp_path):
    now, path = int(time.time()), tmp_path / "prices.csv"
    serve_history(cloud, monkeypatch, {now - 20 * DAY: 0.01, now - 5 * DAY: 0.02, now - DAY: 0.03})

    def spot(*options):
        run("prices", path, ONE, *options)
        rows = read_price_rows(path)
        assert [row.time for row in rows if row.market is Market.ON_DEMAND] == [rows[0].time]
        return [(round((now - row.time) / DAY), row.price) for row in rows if row.market is Market.SPOT]

    assert spot() == [(0, 0.03)]
    assert spot("--days=7") == [(7, 0.01), (5, 0.02), (1, 0.03)]
    assert spot("--start", time_text(now - 6 * DAY), "--end", time_text(now - 2 * DAY)) == [(6, 0.01), (5, 0.02)]
    assert spot("--end", time_text(now - 2 * DAY)) == [(2, 0.02)]


def test_what_it_prints_is_a_price_file_as_csv_and_as_json(cloud, tmp_path):
    for form in ([], ["--json"]):
        printed = run("prices", "--instance-types=M5.large, c5.large", *form).stdout
        (tmp_path / "printed").write_text(printed)
        assert read_prices(tmp_path / "printed", time.time()).on_demand == {"m5.large": 0.1, "c5.large": 0.1}
    assert json.loads(printed).keys() == {"region", "start", "end", "prices", "warnings"}


def test_the_types_may_be_those_of_a_snapshot_or_a_live_cluster(cloud, monkeypatch, tmp_path, request):
    def priced(*options):
        result = json.loads(run("prices", "--json", *options).stdout)
        return result["region"], {row["instance_type"] for row in result["prices"]}

    create_groups("prod", ["prod"])
    served = ServedCluster()
    request.addfinalizer(served.stop)
    (tmp_path / "kubeconfig").write_text(json.dumps({**served.kubeconfig("prod"), "current-context": "prod"}))
    assert priced("--kubeconfig", tmp_path / "kubeconfig", "--cluster=prod") == ("us-east-1", {"m5.large"})
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    files(groups=[group("spot", "2", {"c5.large": 0.1})]).write(tmp_path)
    (tmp_path / "prices.csv").unlink()
    assert priced("--groups", tmp_path) == ("us-east-1", {"c5.large"})
    with pytest.raises(BadInput, match="--context is for a live cluster"):
        priced("--groups", tmp_path, "--context=prod")


def test_a_denied_price_list_is_a_warning_and_denied_spot_prices_leave_the_file(cloud, monkeypatch, tmp_path):
    path = tmp_path / "prices.csv"
    monkeypatch.setattr(cloud.market, "get_products", lambda _: json_reply({"__type": "AccessDeniedException"}, 400))
    assert "warning: On-demand prices are left out: " in (said := run("prices", path, ONE).stderr)
    assert "allow pricing:GetProducts" in said
    assert {row.market for row in read_price_rows(path)} == {Market.SPOT}

    before, refusal = path.read_bytes(), {"Response": {"Errors": {"Error": {"Code": "UnauthorizedOperation"}}}}
    monkeypatch.setattr(cloud.market, "describe_spot_price_history", lambda _: xml_reply(refusal, 403))
    with pytest.raises(Unavailable, match="allow ec2:DescribeSpotPriceHistory"):
        run("prices", path, ONE)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_type_with_no_price_is_named(cloud, monkeypatch):
    serve_history(cloud, monkeypatch, {0: 0.04})
    assert "no price in us-east-1 for m5.lagre." in run("prices", f"{ONE},m5.lagre").stderr
    serve_history(cloud, monkeypatch, {0: 0})
    with pytest.raises(Unavailable, match="no price for these types"):
        run("prices", "--instance-types=m5.lagre")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--days=91"], "--days is '91'; give a whole number from 1 to 90"),
        (["--start=2020-01-01"], "AWS keeps only 90 days"),
        (["--start=2999-01-01"], "give a time before"),
        (["--start=01/02/2024"], "could be"),
        (["--days=1", "--start=2020-01-01"], "leave one out"),
        (["--instance-types=m5.*"], "write a name such as"),
        (["--groups=nowhere"], "nowhere has no groups.json"),
        (["no/such/folder/prices.csv"], "FILE is .* name a file in a folder that you can write to"),
    ],
)
def test_a_mistake_is_named_before_aws_is_asked(options, message):
    with pytest.raises(BadInput, match=message):
        run("prices", *options)
