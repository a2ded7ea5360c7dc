"""The keys of `--json`, from the commands as they run on a cluster that has something of everything.

The commands that need a live cluster, and the demo, have their few keys checked by their own tests.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import inspect

from eks_spot.model.status import Status
from tests.builders import BIG, MEDIUM, SMALL, files, group, node, pod, pods
from tests.command import eks_spot_json
from tests.scaler.objects import rather_apart_from
from tests.scaler.replay_files import write_prices, write_trace

# Their keys are names, such as those of pods.
_BY_NAME = ("pods", "departures", "arrivals", "booting", "policies", "scaler_savings")


def json_keys():
    with TemporaryDirectory() as made:
        printed = list(_printed(Path(made)))
    yield from (f"json {command} {path}" for command, document in printed for path in _paths(document))
    # No one moment shows all of its parts.
    yield from (f"json status {path}" for path in _declared_paths(inspect.type_info(Status)))


def _printed(folder):
    _cluster().write(folder)
    eager = ("--preset", "eager", "--set", "replace_outdated=true")
    yield "plan", eks_spot_json("plan", folder, *eager)
    for name in ("node/a", "node/b", "node/c", "node/dear", "node/old", "web-1", "lone-1", "bare-1", "late-1"):
        yield "explain", eks_spot_json("explain", folder, name, *eager)
    for command in ("rank", "status", "doctor"):
        yield command, eks_spot_json(command, folder, status=None)
    yield "shapes", eks_spot_json("shapes", "--vcpus", "4", "--memory-gib", "16")
    (replayed := folder / "replay").mkdir()
    trace, prices = write_trace(replayed, "web,service,0,3600,1,3Gi,0,"), write_prices(replayed)
    yield "replay", eks_spot_json("replay", trace, "--prices", prices, "--policy", "on-demand,autoscaler,calm")


def _cluster():
    renewed = group("renewed", "1930m", 0.05, version=2)
    tainted = {"tolerations": [{"key": "own"}], "nodeSelector": {"own": "yes"}}
    own = {"labels": {"own": "yes"}, "taints": {"own": ":NoSchedule"}}
    dear, cheap = group("dear", "7910m", 0.4, **own), group("cheap", "1930m", 0.04, **own)
    return files(
        *(node(name, MEDIUM, [pod(cpu="200m", **rather_apart_from("web"))]) for name in "abc"),
        node("dear", dear, pods(2, "lone", **tainted)),
        node("old", renewed, [pod("bare", "1900m", owner=None)], version=1),
        groups=[SMALL, MEDIUM, BIG, cheap],
        pending=[pod("late", "5")],
    )


def _paths(value, path=""):
    if isinstance(value, list):
        for each in value:
            yield from _paths(each, path)
    elif isinstance(value, dict):
        for key, each in value.items():
            inner = f"{path}.{'*' if path.rpartition('.')[2] in _BY_NAME else key}"
            yield from (inner, *_paths(each, inner))


def _declared_paths(kind, path=""):
    match kind:
        case inspect.StructType():
            for field in kind.fields:
                yield from (inner := f"{path}.{field.encode_name}", *_declared_paths(field.type, inner))
        case inspect.ListType():
            yield from _declared_paths(kind.item_type, path)
        case inspect.UnionType():
            for each in kind.types:
                yield from _declared_paths(each, path)
