"""The metrics, the alert rules and the dashboard, as Prometheus's own tool sees them."""

import subprocess

import pytest
import yaml

from tests.lab.programs import installed
from tests.scaler.monitored import (
    AT,
    EXAMPLES,
    calm_cluster,
    dashboard_queries,
    exposition_of,
    full_exposition,
    samples,
    status_text,
)

pytestmark = pytest.mark.lab

# promtool's time starts at 0, so the scrape is made to have been taken at this minute.
START, MINUTES = 180, 400


def promtool(*arguments, text=None):
    done = subprocess.run([installed("promtool"), *arguments], input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def check_on(text, expectations, folder):
    """Hours later, with the scrape's values unchanged but for its times, which keep their ages."""

    def values(series, value):
        start, step = (value - AT + 60 * START, 60) if "timestamp" in series else (value, 0)
        return f"_x{START} {start:f}+{step}x{MINUTES}"

    case = {
        "interval": "1m",
        "input_series": [{"series": each[0], "values": values(*each)} for each in samples(text).items()],
        "promql_expr_test": [
            {"expr": query, "eval_time": f"{START + MINUTES}m", "exp_samples": expected}
            for query, expected in expectations
        ],
    }
    tests = {"rule_files": [str(EXAMPLES / "alerts.yaml")], "evaluation_interval": "5m", "tests": [case]}
    (folder / "tests.yaml").write_text(yaml.safe_dump(tests))
    promtool("test", "rules", folder / "tests.yaml")


def firing(*alerts):
    expected = [{"labels": f'{{alertname="EksSpot{name}"}}', "value": 1} for name in alerts]
    return 'count by (alertname) (ALERTS{alertstate="firing"})', expected


def test_the_rules_are_valid_and_pass_their_own_tests():
    promtool("check", "rules", EXAMPLES / "alerts.yaml")
    promtool("test", "rules", EXAMPLES / "alerts.test.yaml")


def test_the_exposition_keeps_to_the_conventions():
    promtool("check", "metrics", text=full_exposition())


def test_a_calm_clusters_scrape_raises_no_alert(tmp_path):
    check_on(exposition_of(calm_cluster(), status_text(AT)), [firing()], tmp_path)


def test_a_troubled_clusters_scrape_raises_its_alerts_and_gives_every_panel_data(tmp_path):  # R24
    alerts = firing(
        "AutoscalerStale", "LastingFallback", "MostlyOnDemand", "PricesStale", "NodesOverdue", "RollStopped"
    )
    panels = [(f"count({query}) > bool 0", [{"labels": "{}", "value": 1}]) for query in dashboard_queries()]
    check_on(full_exposition(), [alerts, *panels], tmp_path)
