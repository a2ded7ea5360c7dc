"""The lab's own control plane."""

import pytest

pytestmark = pytest.mark.lab


def test_a_program_that_exits_ends_the_wait_and_is_named(plane):
    plane.programs["kwok"].kill()
    with pytest.raises(AssertionError, match=r"kwok exited with -9; see .*kwok\.log"):
        plane.wait_for("what never comes", lambda: False)
