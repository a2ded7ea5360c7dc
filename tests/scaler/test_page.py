"""The pages of `plan` and `replay`, in a real browser."""

import json
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from eks_spot.model.resources import total
from eks_spot.planner import plan
from eks_spot.report.page.fills import fills_after, fills_now
from tests.builders import BIG, EAGER, MEDIUM, SMALL, budget, daemon_set, files, group, node, pod, pods, snapshot
from tests.command import eks_spot, eks_spot_json
from tests.scaler.replay_files import write_prices, write_trace

HOSTILE = [
    "</script>",
    "<img src=x onerror=alert(1)>",
    "<b>b</b>",
    "<a href=//x>a</a>",
    "%{x}$x$",
    "&lt;{{7}}'\"",
    "a\N{LINE SEPARATOR}b",
]
PLAN_CHARTS = ["cost", "nodes", "dollars", "evictions", "fill-1", "fill-2"]


@pytest.fixture(scope="module")
def opened():
    if not (path := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("install Chromium or Chrome, and put it on PATH")

    @contextmanager
    def open_page(file, width=1280):
        page, faults = browser.new_page(viewport={"width": width, "height": 900}), []
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(file.as_uri())
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert faults == []
        page.close()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        yield open_page
        browser.close()


def marks(page):
    """How many lines or bars each chart has drawn."""
    page.locator(".main-svg").first.wait_for()
    charts = page.locator("figure > div").all()
    return {
        each.get_attribute("id"): each.locator(".js-line, .barlayer .trace:first-child .point").count()
        for each in charts
    }


def tooltip(page, chart, index):
    bar = page.locator(f"#{chart} .barlayer .trace:first-child .point").nth(index)
    bar.scroll_into_view_if_needed()
    box = bar.bounding_box()
    page.mouse.move(0, 0)
    (label := page.locator(f"#{chart} .hovertext text")).wait_for(state="detached")
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return " ".join(label.locator(".line").all_text_contents())


def spaced(text):
    return " ".join(text.split())


@pytest.mark.parametrize("width", [1280, 360])
def test_a_plans_page_draws_its_figures(opened, tmp_path, width):
    files(node("a", BIG, pods(2)), node("b", BIG, pods(2)), node("c", BIG, [pod("etl", owner="Job")])).write(tmp_path)
    found = eks_spot_json("plan", tmp_path, "--preset", "eager", "--html", tmp_path / "page.html")
    after = 3 + sum(len(move["launch"]) - len(move["remove"]) for move in found["moves"])
    with opened(tmp_path / "page.html", width) as page:
        assert marks(page) == dict(zip([*PLAN_CHARTS, "blockers"], [4, 3, 5, 4, 3, after, 1], strict=True))
        assert f"{1 - found['cost_after'] / found['cost']:.0%}" == page.locator(".figure").first.inner_text()
        assert f"{found['cost_after']:.4f}" in page.locator("tr", has_text="eager").inner_text()
        assert f"${found['blockers'][0]['cost_a_month']:.2f}" in page.locator("#blockers").text_content()


def test_names_from_the_cluster_stay_text(opened, tmp_path):
    (folder := tmp_path / "<b>&amp;").mkdir()
    of = group("<i>g</i>", "8", {"m5.2xlarge": 0.2})
    nodes = [node(f"n{number}", of, pods(2, name)) for number, name in enumerate(HOSTILE)]
    files(*nodes, groups=[of, SMALL], objects=[budget(name, 0) for name in HOSTILE]).write(folder)
    # Afterwards, as the builder puts a node's name in its instance id.
    listing = (folder / "cluster.json").read_text()
    (folder / "cluster.json").write_text(re.sub(r'"n(\d)"', lambda name: json.dumps(HOSTILE[int(name[1])]), listing))
    eks_spot("plan", folder, "--html", tmp_path / "page.html")
    with opened(tmp_path / "page.html") as page:
        assert marks(page)["blockers"] == len(HOSTILE)
        assert page.locator("h1").inner_text() == "Plan of <b>&amp;"
        tips = {chart: [tooltip(page, chart, n) for n in range(len(HOSTILE))] for chart in ("fill-1", "blockers")}
        for name in map(spaced, HOSTILE):
            assert any(tip.startswith(f"{name} <i>g</i> ") for tip in tips["fill-1"])
            assert any(name in tip for tip in tips["blockers"])
            assert name[:19] in page.locator("#fill-1 .barlayer").text_content()
            assert name[:19] in page.locator("#blockers .scatterlayer").text_content()
            assert name in spaced(page.locator("ol").text_content())
            assert name in spaced(page.locator("details").text_content())
        assert page.locator("main :is(img, a, script, tspan[style]), :is(h1, td, dd, h3) :is(b, i)").count() == 0


def test_a_replays_page_draws_every_policy_or_one(opened, tmp_path):
    rows = [f'"{name.replace(chr(34), "")}",job,0,7200,1,1Gi,0,' for name in HOSTILE]
    trace = write_trace(tmp_path, "<b>db</b>,service,0,9,99,1Gi,0,", *rows, *["web,service,0,7200,1,1Gi,0,"] * 3)
    given = "replay", trace, "--prices", write_prices(tmp_path), "--html", tmp_path / "page.html"
    found = eks_spot_json(*given)
    with opened(tmp_path / "page.html") as page:
        drawn = marks(page)
        assert [drawn[chart] for chart in PLAN_CHARTS[:4]] == [7, 6, 7, 6]
        assert min(drawn["fill-1"], drawn["fill-2"]) > 0
        assert f"${found['policies']['calm']['dollars']:.2f}" in tooltip(page, "dollars", 3)
        page.get_by_label("on-demand").uncheck()
        assert [marks(page)[chart] for chart in ("cost", "nodes")] == [6, 5]
        assert "'<b>db</b>' asks for 99 CPUs" in page.locator(".warning").inner_text()
    eks_spot(*given, "--policy", "on-demand")
    with opened(tmp_path / "page.html", 360) as page:
        drawn = marks(page)
        assert [drawn.get(chart) for chart in (*PLAN_CHARTS[:4], "fill-2")] == [2, 1, 2, 1, None]


def test_a_page_is_written_with_no_nodes_no_prices_or_no_time(opened, tmp_path):
    files(node("a", BIG, pods(2))).write(tmp_path)
    (tmp_path / "prices.csv").write_text("time,zone,instance_type,market,usd_per_hour\n")
    eks_spot("plan", tmp_path, "--time-limit", "1ns", "--html", tmp_path / "unpriced.html")
    eks_spot("plan", files().write(tmp_path), "--html", tmp_path / "empty.html")
    with opened(tmp_path / "unpriced.html") as page:
        assert "for want of a price: 1 node" in page.locator("header").inner_text()
        assert "The time ran out for calm" in page.locator(".footnote").inner_text()
    with opened(tmp_path / "empty.html") as page:
        assert list(marks(page)) == PLAN_CHARTS[:4]


def test_the_nodes_after_a_plan_hold_the_same_pods_and_their_own_daemons():
    agent = daemon_set("agent", {"requests": {"cpu": "100m"}})
    start = snapshot(node("a", BIG, pods(2)), node("b", MEDIUM, pods(1)), objects=[agent])
    found = plan(start, EAGER)
    before, after = fills_now(start), fills_after(start, found)
    new = sum(each.node.startswith("new-") for each in after)
    assert new
    assert sum(each.price for each in after) == pytest.approx(found.cost_after)
    assert total(each.requested for each in after).cpu == total(each.requested for each in before).cpu + 100 * new
