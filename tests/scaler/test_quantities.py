from hypothesis import given
from hypothesis import strategies as st

from eks_spot.model.errors import BadInput
from eks_spot.model.resources import MIB, Resources, parse_quantity

UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "e3": 10**3, "E2": 100, "Ki": 2**10, "Mi": 2**20, "Ti": 2**40}


@given(st.integers(0, 10**6), st.integers(0, 999), st.sampled_from(list(UNITS)))
def test_a_quantity_is_exact_and_rounded_up(whole, thousandths, unit):
    text, millis = f"{whole}.{thousandths:03}{unit}", (1000 * whole + thousandths) * UNITS[unit]
    assert (parse_quantity("cpu", text), parse_quantity("memory", text)) == (millis, -(-millis // 1000))


@given(st.tuples(*[st.integers(0, 10**6)] * 5))
def test_resources_survive_printing(amounts):
    cpu, memory, storage, gpus, pods = amounts
    resources = Resources(cpu, memory * MIB, storage * MIB, gpus, pods)
    assert Resources.parse(resources.quantities()) == resources


@given(st.text("0199.eE+-mKiGP ", max_size=16) | st.text(max_size=4) | st.floats() | st.integers())
def test_anything_is_an_amount_that_a_float_holds_or_is_refused(quantity):
    try:
        assert 0 <= float(parse_quantity("cpu", quantity)) < 1e41
    except BadInput as error:
        assert str(error).startswith("cpu is ")
