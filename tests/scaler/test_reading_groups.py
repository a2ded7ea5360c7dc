"""When the scaler asks AWS for the groups."""

import pytest

from eks_spot.controller import View, tick
from eks_spot.controller.actions import ReadGroups
from eks_spot.model.state import State
from eks_spot.ranking import live_ranking, priorities_text
from tests.builders import EAGER, pod, snapshot

FOR_A_NEW_POOL = [pod(nodeSelector={"eks-spot/pool": "new"})]


def step_after(read_age, pending=(), pod_age=0):
    """Whether it reads now, and how long it then sleeps."""
    world = snapshot(pending=pending)
    now = world.now + pod_age
    view = View(
        cluster=world.cluster,
        groups=world.groups,
        groups_read_at=now - read_age,
        prices=world.prices,
        priorities=priorities_text(live_ranking(world)),
        advice=None,
    )
    step = tick(view, State(), now, EAGER)
    return ReadGroups() in step.actions, step.wake_at - now


@pytest.mark.parametrize(("read_age", "expected"), [(12, (True, 5)), (2, (False, 3))])
def test_a_new_pod_that_no_known_group_takes_prompts_a_read(read_age, expected):
    assert step_after(read_age, FOR_A_NEW_POOL) == expected


def test_a_pod_that_stays_stuck_does_not_use_up_the_rate_limit():
    assert step_after(12, FOR_A_NEW_POOL, pod_age=20) == (False, 18)


@pytest.mark.parametrize(("read_age", "expected"), [(29, (False, 1)), (30, (True, 30))])
def test_a_tick_between_reads_does_not_put_off_the_next(read_age, expected):
    assert step_after(read_age) == expected
