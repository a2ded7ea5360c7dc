import csv
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from eks_spot.catalog.choice import ShapeRequest, choose_shapes, differences
from eks_spot.catalog.instance_types import TABLE, known_types
from eks_spot.catalog.shape import Shape
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.resources import MIB
from tests.command import eks_spot, eks_spot_json


def types(**request):
    return [name for shape in choose_shapes(ShapeRequest(**request)).shapes for name in shape.type_names]


def test_the_general_pool_is_six_shapes_of_plain_recent_x86_types():
    shapes = choose_shapes(ShapeRequest()).shapes
    assert [shape.name for shape in shapes] == ["2x8", "4x8", "4x32", "8x32", "16x32", "16x128"]
    for shape in shapes:
        assert len(shape.types) >= 10
        assert not list(differences(shape.types))
        assert all(name[0] in "cmr" and name[1] >= "5" and "flex" not in name for name in shape.type_names)


@pytest.mark.parametrize(
    ("like", "left_out", "kind"),
    [
        ("m5.xlarge", "t3.xlarge", "burstable"),
        ("m5.xlarge", "m7i-flex.xlarge", "flex"),
        ("m5.24xlarge", "m5.metal", "metal"),
        ("m5.xlarge", "inf2.xlarge", "accelerator"),
        ("r5.xlarge", "i4i.xlarge", "storage"),
        ("m5.xlarge", "m4.xlarge", "old"),
        ("r5.xlarge", "z1d.xlarge", "specialised"),
    ],
)
def test_odd_families_stay_out_until_asked_for(like, left_out, kind):
    reasons = {each.type: each.reason for each in choose_shapes(ShapeRequest(like=[like])).excluded}
    assert f"include {kind}" in reasons[left_out]
    assert left_out not in types(like=[like])
    assert left_out in types(like=[like], include=[kind])


def test_naming_a_type_asks_for_its_kind():
    assert {"t3.large", "t3a.large", "m5.large"} <= set(types(like=["t3.large"]))
    assert types(like=["inf2.xlarge"]) == ["inf2.xlarge"]
    assert all("g" in name.split(".")[0][2:] for name in types(like=["m6g.large"]))


def test_two_examples_of_one_shape_give_one_shape():
    assert types(like=["m5.large", " M6i.Large "]) == types(vcpus=2, memory_gib=8) == types(sizes=["2 X 8"])


def test_a_gpu_count_gets_its_smallest_g_family_shape():
    one, four = choose_shapes(ShapeRequest(gpus=[1, 4])).shapes
    assert (one.name, four.name) == ("4x16-1gpu", "48x192-4gpu")
    assert one.type_names == ["g4dn.xlarge", "g5.xlarge", "g6.xlarge"]
    assert types(gpus=[1], vcpus=8, gpu_memory_gib=24) == ["g5.2xlarge", "g6.2xlarge", *types(gpus=[1], vcpus=8)[3:]]
    assert types(gpus=[8], gpu_models=["h100"]) == ["p5.48xlarge"]


def test_every_type_forms_a_shape_that_a_group_can_take():
    for name in list(known_types())[::9]:
        if known_types()[name].runs_al2023:
            (shape,) = choose_shapes(ShapeRequest(like=[name])).shapes
            assert name in shape.type_names
            assert len(shape.types) <= 40
            assert not list(differences(shape.types))


@pytest.mark.parametrize(
    ("request_fields", "message"),
    [
        ({"instance_types": ["m5.2xlarge", "m5.xlarge"]}, r"vCPUs \(m5.2xlarge has 8, m5.xlarge has 4\)"),
        ({"instance_types": ["m5.xlarge", "c5.xlarge"]}, r"memory \(m5.xlarge has 16 GiB, c5.xlarge has 8 GiB\)"),
        ({"instance_types": ["m5.xlarge", "m6g.xlarge"]}, "architecture"),
        ({"instance_types": ["m5.xlarge", "g5.xlarge"]}, "GPU count"),
        ({"instance_types": ["mac1.metal"]}, "cannot run Amazon Linux 2023"),
        ({"like": ["m5.xlarg"]}, "did you mean m5.xlarge"),
        ({"like": ["m5.large"], "vcpus": 4}, "settles vcpus"),
        ({"vcpus": 4}, "memory_gib is not given"),
        ({"vcpus": 0, "memory_gib": 4}, "above 0"),
        ({"sizes": ["big"]}, "as in 4x16"),
        ({"sizes": ["3x7"]}, "no usable instance type has 3 vCPUs and 7 GiB"),
        ({"gpus": [3]}, "3 GPUs"),
        ({"gpus": [1], "gpu_models": ["Z9"]}, "not in gpu_models"),
        ({"include": ["cheap"]}, "include is 'cheap'; use burstable"),
    ],
)
def test_a_bad_request_names_the_cause(request_fields, message):
    with pytest.raises(BadInput, match=message):
        choose_shapes(ShapeRequest(**request_fields))


def test_a_small_difference_in_memory_is_planned_at_the_smaller():
    (shape,) = choose_shapes(ShapeRequest(instance_types=["r5.xlarge", "r4.xlarge"])).shapes
    assert shape.allocatable() == Shape.of([known_types()["r4.xlarge"]]).allocatable()


def test_a_type_that_the_table_lacks_is_looked_up():
    newest = replace(known_types()["m5.large"], name="m99i.large")
    (shape,) = choose_shapes(ShapeRequest(like=["m99i.large"]), lambda _: newest).shapes
    assert (shape.type_names[0], shape.type_names[-1]) == ("m5.large", "m99i.large")

    def refuse(_):
        raise Unavailable("no credentials")

    with pytest.raises(BadInput, match="asking AWS gave: no credentials"):
        choose_shapes(ShapeRequest(like=["m99i.large"]), refuse)


def test_computed_allocatable_never_exceeds_what_real_nodes_reported_and_is_within_5_percent(samples):
    with (samples / "data/nodes/allocatable.csv").open() as table:
        measured = [row for row in csv.DictReader(table) if row["allocatable_memory_mib"]]
    assert measured
    for row in measured:
        member = known_types()[row["instance_type"]]
        own_max_pods = member.interfaces * (member.addresses_per_interface - 1) + 2
        computed = Shape.of([member]).allocatable(max_pods=own_max_pods)
        assert 0.95 <= computed.memory / (float(row["allocatable_memory_mib"]) * MIB) <= 1, row
        assert computed.cpu == int(row["allocatable_cpu_millicores"] or computed.cpu), row


def test_the_script_rebuilds_the_table(tmp_path):
    script = Path(__file__).parents[2] / "scripts/rebuild_catalog.py"
    subprocess.run([sys.executable, script, "--moto", "--output", tmp_path / "table.csv"], check=True)
    rebuilt, shipped = ((path.read_text().splitlines()) for path in (tmp_path / "table.csv", TABLE))
    assert rebuilt[0] == shipped[0]
    assert [line for line in rebuilt if line.startswith("g5.")] == [line for line in shipped if line.startswith("g5.")]


def test_the_command_shows_the_choice_and_the_reasons():
    result = eks_spot_json("shapes", "--like", "m5.xlarge")
    assert {"cpu": "3920m", "memory": "14162Mi", "pods": 58}.items() <= result["shapes"][0]["allocatable"].items()
    assert "burstable" in next(each["reason"] for each in result["excluded"] if each["type"] == "t3.xlarge")
    assert "m6i.xlarge" in eks_spot("shapes", "--vcpus", 4, "--memory-gib", 16)
    assert "differ in vCPUs" in eks_spot("shapes", "--instance-types", "m5.large,m5.xlarge", status=2)
