"""Settings on their way from a program to the scaler."""

import json

import pytest

from eks_spot import manifests
from eks_spot.cli.options import chosen_settings
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Mode, OptOut, Preset, Settings, SingleReplicas
from pulumi_eks_spot import ExistingCluster, Scaler, ScalerSettings, SpotCluster, SpotNodePool
from pulumi_eks_spot.offline import SampleAccount, evaluate, evaluate_ready_stack
from tests.components.accounts import WithClusters
from tests.components.declared import PREBUILT, bare_cluster, containers_of, of_kind, tags_of, with_cluster, with_pool

GIVEN = {
    "windows": ["Mon-Fri 10:00-16:00 Europe/Berlin", "22:00-02:00"],
    "max-moves-per-hour": 4,
    "min_saving_usd_per_hour": 0.00001,
    "movable_kinds": ["Job", "Pod"],
    "evict_local_data": True,
    "run_dry_seconds": "10m",
    "spare_cpu": 4,
    "on_demand_discount": "28%",
}


class Untouched(SampleAccount):
    def new_resource(self, args):
        pytest.fail(f"{args.name} was registered")


def as_sidecar(settings):
    return with_cluster(scaler=ScalerSettings(settings=settings, image="scaler:1"))


def as_standalone(settings):
    def program():
        Scaler("s", cluster=ExistingCluster("c", cluster="prod"), settings=settings, image="scaler:1")

    return evaluate(program, account=WithClusters())


def as_ready_stack(settings):
    return evaluate_ready_stack({"scalerImage": "scaler:1", "scalerSettings": json.dumps(settings)})


def written_on(group):
    prefix = keys.SETTING_TAG_PREFIX
    return tuple((key.removeprefix(prefix), value) for key, value in tags_of(group).items() if key.startswith(prefix))


@pytest.mark.parametrize("route", [as_sidecar, as_standalone, as_ready_stack])
def test_the_command_reads_what_the_program_gave(route):
    arguments = containers_of(route(GIVEN))["scaler"]["args"]
    assignments = [each.removeprefix("--set=") for each in arguments if each.startswith("--set=")]
    read = chosen_settings(Preset.BALANCED, assignments)
    assert str(read.windows) == "Mon-Fri 10:00-16:00 Europe/Berlin; Mon-Sun 22:00-02:00 UTC"
    assert read == Settings(
        windows=read.windows,
        max_moves_per_hour=4,
        min_saving_usd_per_hour=0.00001,
        movable_kinds=("Job", "Pod"),
        evict_local_data=True,
        run_dry_seconds=600,
        spare_cpu=4000,
        on_demand_discount=0.28,
    )


def test_neither_order_nor_spelling_restarts_the_pods():
    respelt = {name.replace("_", "-"): value for name, value in reversed(GIVEN.items())}
    assert containers_of(as_sidecar(respelt)) == containers_of(as_sidecar(GIVEN))


def test_a_value_stays_text():
    assert manifests.scaler_args("c", Mode.ON, Preset.CALM, {"a": "$(A)"})[-1] == "--set=a=$$(A)"


def test_a_pools_settings_are_on_each_of_its_groups_and_override_the_clusters():
    given = {"movable-kinds": ["Job", "Workflow"], "ignore_opt_outs": [], "single_replicas": SingleReplicas.KEEP}
    (written,) = {written_on(group) for group in of_kind(with_pool(like="m5.large", settings=given), "Group").values()}
    assert written == (("ignore_opt_outs", ""), ("movable_kinds", "Job Workflow"), ("single_replicas", "keep"))
    assert Settings(ignore_opt_outs=(OptOut.KARPENTER,), keep_preferences=True).with_pool(written) == Settings(
        movable_kinds=("Job", "Workflow"), single_replicas=SingleReplicas.KEEP, keep_preferences=True
    )


def test_a_pool_can_have_its_own_prices_and_spare_capacity():
    given = {"spare_cpu": 1.5, "spare_memory": "8Gi", "on_demand_discount": "28%", "node_usd_per_hour": 0.009}
    (written,) = {written_on(group) for group in of_kind(with_pool(like="m5.large", settings=given), "Group").values()}
    assert Settings().with_pool(written) == Settings(
        spare_cpu=1500, spare_memory=8 * 2**30, on_demand_discount=0.28, node_usd_per_hour=0.009
    )


def test_the_general_pool_can_have_settings_of_its_own():
    declared = with_cluster(general_pool=True, sizes=["2x8"], general_pool_settings={"evict_local_data": True})
    assert {written_on(group) for group in of_kind(declared, "Group").values()} == {(("evict_local_data", "true"),)}


def test_settings_share_a_groups_fifty_tags_with_labels_and_taints():
    def pool(labels):
        return with_pool(gpus=1, labels={f"l{n}": "a" for n in range(labels)}, settings={"evict_local_data": True})

    assert max(len(tags_of(group)) for group in of_kind(pool(31), "Group").values()) == 50
    with pytest.raises(BadInput, match="labels, taints, settings and tags have 33 entries"):
        pool(32)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_moves_per_our": 1}, r"settings\['max_moves_per_our'\] is '1'.*did you mean max_moves_per_hour"),
        ({"max_nodes_per_move": 51}, "is '51'; give a whole number from 1 to 50"),
        ({"max_nodes_per_move": True}, "is 'true'; give a whole number"),
        ({"windows": []}, "write days, hours and a time zone"),
        ({"windows": None}, "is None; give a string, a number"),
        ({"movable_kinds": [1]}, "a list of strings"),
        ({"mode": "off"}, "no such setting"),
        ({"run-dry-seconds": 1, "run_dry_seconds": 2}, "given twice"),
        ("windows=always", "give names and values"),
    ],
)
def test_a_bad_setting_fails_before_anything_is_registered(settings, message):
    with pytest.raises(BadInput, match=message):
        evaluate(lambda: bare_cluster(scaler=ScalerSettings(settings=settings, image="a")), account=Untouched())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"windows": "always"}, "a setting of the whole cluster"),
        ({"single_replicas": "drop"}, "use surge, keep or evict"),
        ({"movable_kinds": [f"LongKindOfOwner{n}" for n in range(20)]}, "use up to 256, so that it fits in a tag"),
    ],
)
def test_a_bad_setting_of_a_pool_is_named(settings, message):
    with pytest.raises(BadInput, match=rf"^settings\[.*{message}"):
        evaluate(lambda: SpotNodePool("p", cluster=bare_cluster(), settings=settings))
    with pytest.raises(BadInput, match=rf"^general_pool_settings\[.*{message}"):
        evaluate(lambda: SpotCluster("c", scaler=PREBUILT, general_pool_settings=settings), account=Untouched())


def test_settings_for_a_general_pool_that_is_not_there_are_refused():
    with pytest.raises(BadInput, match="general_pool is False"):
        with_cluster(general_pool_settings={"evict_local_data": True})
