"""A roll by the real process, on the real scheduler and eviction API."""

import pytest

from tests.builders import files, node
from tests.end_to_end.moves import App, events_on
from tests.scaler.outdated import A

pytestmark = pytest.mark.lab


def test_r33_an_outdated_node_is_replaced_new_before_old(light_lab):
    web = App("web", 2, cpu="1500m")
    lab = light_lab(files(node("old", A, web.pods, version=1), groups=[A], objects=web.objects))
    old = lab.nodes()["old"]

    lab.start_scaler()
    lab.wait_for("the old node to go", lambda: "old" not in lab.nodes())
    lab.wait_until_settled()

    assert [each.launch_template["Version"] for each in lab.cloud.instances()] == ["2"]
    (why,) = events_on(lab, old, "ReplacingOutdated")
    assert "from lt-1 version 1, not lt-1 version 2" in why
    assert (lab.went_dark(), lab.terminated_twice()) == ([], [])
