"""From what a user asks for to shapes, with the reason for each near miss."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from eks_spot.catalog.instance_types import Architecture, InstanceType, Lookup, Trait, known_types, unknown_type
from eks_spot.catalog.shape import MEMORY_TOLERANCE, Shape
from eks_spot.model.errors import BadInput, Unavailable, listed, one_of

GENERAL_SIZES = ("2x8", "4x8", "4x32", "8x32", "16x32", "16x128")
GENERAL_FALLBACK_SIZES = ("4x16", "16x128")
MAX_TYPES = 40
"""An Auto Scaling group takes no more overrides."""

_TRAIT_REASONS = {
    Trait.BURSTABLE: "burstable, so it slows down or costs more once its CPU credits are spent",
    Trait.FLEX: "flex, so it does not sustain its full CPU",
    Trait.METAL: "bare metal, which is slow to boot",
    Trait.ACCELERATOR: "has an accelerator, which needs another image and quota",
    Trait.STORAGE: "a storage family, priced for its local disks",
    Trait.OLD: "an old generation, with slower cores and fewer pod addresses",
    Trait.P_FAMILY: "a P family, far dearer and under a quota of its own",
    Trait.SPECIALISED: "a specialised family, outside c, m and r",
}


@dataclass(frozen=True, kw_only=True)
class ShapeRequest:
    """One of like, instance_types, sizes, or vcpus with memory_gib; or gpus, alone or with a size."""

    like: Sequence[str] = ()
    instance_types: Sequence[str] = ()
    sizes: Sequence[str] = ()
    vcpus: int | None = None
    memory_gib: float | None = None
    gpus: Sequence[int] = ()
    gpu_models: Sequence[str] = ()
    gpu_memory_gib: float | None = None
    architecture: str | None = None
    include: Sequence[str] = ()

    @property
    def is_general(self) -> bool:
        """It names no size at all, and gets the general pool's."""
        named = self.like or self.instance_types or self.sizes or self.gpus
        return not named and self.vcpus is None and self.memory_gib is None


@dataclass(frozen=True, slots=True)
class Excluded:
    type: str
    reason: str


@dataclass(frozen=True, slots=True)
class Choice:
    shapes: tuple[Shape, ...]
    excluded: tuple[Excluded, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class _Target:
    """One shape that is asked for."""

    vcpus: int | None
    memory_mib: float | None
    gpus: int
    architecture: Architecture
    allowed: frozenset[Trait]
    example: InstanceType | None = None

    def is_sized_like(self, candidate: InstanceType) -> bool:
        memory = self.memory_mib or candidate.memory_mib
        return self.vcpus in (None, candidate.vcpus) and memory <= candidate.memory_mib <= _most_memory(memory)


def choose_shapes(request: ShapeRequest, lookup: Lookup | None = None) -> Choice:
    _check_combination(request)
    if request.instance_types:
        types = [find_type("instance_types", name, lookup) for name in request.instance_types]
        return Choice((_explicit_shape(types),))
    members: dict[str, set[InstanceType]] = defaultdict(set)
    reasons: dict[str, str] = {}
    for target in _targets(request, lookup):
        near = {candidate for candidate in known_types().values() if target.is_sized_like(candidate)}
        objections = {candidate: _objection(candidate, target, request) for candidate in near}
        fitting = [candidate for candidate, objection in objections.items() if not objection]
        shape = Shape.of([*fitting, *filter(None, [target.example])])
        if not shape.types:
            raise _nothing_fits(target, objections)
        members[shape.name] |= set(shape.types)
        reasons |= {candidate.name: objection for candidate, objection in objections.items() if objection}
    shapes = [Shape.of(types) for types in members.values()]
    for shape in shapes:
        reasons |= dict.fromkeys(shape.type_names[MAX_TYPES:], f"a group takes at most {MAX_TYPES} types")
    shapes = [Shape(shape.types[:MAX_TYPES]) for shape in shapes]
    chosen = {name for shape in shapes for name in shape.type_names}
    return Choice(tuple(shapes), tuple(Excluded(name, reasons[name]) for name in sorted(reasons.keys() - chosen)))


def differences(types: Sequence[InstanceType], memory_tolerance: float = MEMORY_TOLERANCE) -> Iterator[str]:
    """Each way in which the scheduler could tell these types apart."""
    dimensions = {
        "vCPUs": [str(member.vcpus) for member in types],
        "architecture": [str(member.architecture) for member in types],
        "GPU count": [str(member.gpus) for member in types],
    }
    memory = [member.memory_mib for member in types]
    if max(memory) > _most_memory(min(memory), memory_tolerance):
        dimensions["memory"] = [f"{mib / 1024:g} GiB" for mib in memory]
    for dimension, values in dimensions.items():
        examples = {value: types[values.index(value)].name for value in values}
        if len(examples) > 1:
            yield f"{dimension} ({', '.join(f'{name} has {value}' for value, name in examples.items())})"


def _most_memory(least: float, tolerance: float = MEMORY_TOLERANCE) -> float:
    return least * (1 + tolerance)


def _check_combination(request: ShapeRequest) -> None:
    given = [field for field, value in vars(request).items() if value is not None and value not in ((), [])]
    clashes = {
        "instance_types": set(given) - {"instance_types"},
        "like": {"sizes", "vcpus", "memory_gib", "gpus", "architecture"},
        "sizes": {"vcpus", "memory_gib"},
    }
    for field, others in clashes.items():
        if field in given and (clashing := [other for other in given if other in others]):
            raise BadInput(f"{field} is {list(getattr(request, field))}, which settles {listed(clashing)}; drop one")
    for field in ("vcpus", "memory_gib", "gpu_memory_gib"):
        if field in given and not (isinstance(value := getattr(request, field), int | float) and value > 0):
            raise BadInput(f"{field} is {value!r}; give a plain number above 0")
    if any(count < 1 for count in request.gpus):
        raise BadInput(f"gpus is {list(request.gpus)}; give counts of 1 or more, or leave it out")
    if not request.gpus and (request.vcpus is None) != (request.memory_gib is None):
        field, missing = ("vcpus", "memory_gib") if request.vcpus else ("memory_gib", "vcpus")
        raise BadInput(f"{field} is {getattr(request, field)} but {missing} is not given; give both")
    for field in ("gpu_models", "gpu_memory_gib"):
        if field in given and not (request.gpus or request.like):
            raise BadInput(f"{field} is {getattr(request, field)} but gpus is not given; say how many GPUs a node has")


def find_type(field: str, written: str, lookup: Lookup | None) -> InstanceType:
    name = str(written).strip().lower()
    if not (found := known_types().get(name)):
        if lookup is None or not re.fullmatch(r"[a-z][a-z\d-]*\.[a-z\d-]+", name):
            raise unknown_type(field, str(written), "")
        try:
            found = lookup(name)
        except Unavailable as error:
            raise unknown_type(field, written, f" (asking AWS gave: {error})") from error
    if not found.runs_al2023:
        raise BadInput(f"{field} has {written!r}, which cannot run Amazon Linux 2023; name a newer type")
    return found


def _explicit_shape(types: Sequence[InstanceType]) -> Shape:
    if found := list(differences(types)):
        raise BadInput(
            f"instance_types differ in {listed(found)}. The autoscaler sizes a group from one node, so list equal "
            "types, or pass these as like= to get a group for each shape"
        )
    if len(set(types)) > MAX_TYPES:
        raise BadInput(f"instance_types has {len(set(types))} types; an Auto Scaling group takes {MAX_TYPES} at most")
    return Shape.of(types)


def _targets(request: ShapeRequest, lookup: Lookup | None) -> Iterator[_Target]:
    allowed = frozenset(one_of(Trait, "include", name) for name in request.include)
    if request.gpu_models:
        allowed |= {Trait.P_FAMILY}
    for name in request.like:
        example = find_type("like", name, lookup)
        yield _Target(
            vcpus=example.vcpus,
            memory_mib=example.memory_mib,
            gpus=example.gpus,
            architecture=example.architecture,
            allowed=allowed | example.traits,
            example=example,
        )
    if request.like:
        return
    architecture = one_of(Architecture, "architecture", request.architecture or Architecture.X86_64)
    written = GENERAL_SIZES if request.is_general else request.sizes
    for vcpus, gib in [_parse_size(size) for size in written] or [(request.vcpus, request.memory_gib)]:
        for gpus in request.gpus or [0]:
            memory = gib * 1024 if gib else None
            target = _Target(vcpus=vcpus, memory_mib=memory, gpus=gpus, architecture=architecture, allowed=allowed)
            yield target if vcpus and gib else _smallest(target, request)


def _parse_size(size: str) -> tuple[int | None, float | None]:
    match = re.fullmatch(r"([1-9]\d*)\s*[x\N{MULTIPLICATION SIGN}]\s*(\d+(?:\.\d+)?)", size.strip().lower())
    if not match or not float(match[2]):
        raise BadInput(f"sizes has {size!r}; write vCPUs and GiB of memory as in 4x16")
    return int(match[1]), float(match[2])


def _smallest(target: _Target, request: ShapeRequest) -> _Target:
    near = [each for each in known_types().values() if each.gpus == target.gpus and target.is_sized_like(each)]
    objections = {candidate: _objection(candidate, target, request) for candidate in near}
    sizes = [(each.edition, each.vcpus, each.memory_mib) for each in near if not objections[each]]
    if not sizes:
        raise _nothing_fits(target, objections)
    _, vcpus, memory_mib = min(sizes)
    return replace(target, vcpus=vcpus, memory_mib=memory_mib)


def _objection(candidate: InstanceType, target: _Target, request: ShapeRequest) -> str:
    if not candidate.runs_al2023:
        return "cannot run Amazon Linux 2023"
    if candidate.architecture is not target.architecture:
        return f"{candidate.architecture}, not {target.architecture}"
    if candidate.gpus != target.gpus:
        return f"GPU count is {candidate.gpus}, not {target.gpus}"
    if unwanted := sorted(candidate.traits - target.allowed):
        return f"{_TRAIT_REASONS[unwanted[0]]}; include {listed(unwanted)} to use it"
    if target.example and Trait.ACCELERATOR in target.example.traits and candidate.family != target.example.family:
        return f"lacks the accelerator of {target.example.name}"
    if request.gpu_models and candidate.gpu_model.lower() not in _lowered(request.gpu_models):
        return f"its GPU, {candidate.gpu_model}, is not in gpu_models"
    if request.gpu_memory_gib and _advertised_gib(candidate.gpu_memory_mib) < request.gpu_memory_gib:
        return f"its GPU has {_advertised_gib(candidate.gpu_memory_mib)} GiB, under gpu_memory_gib"
    return "" if candidate.spot else "not sold as spot"


def _lowered(names: Iterable[str]) -> set[str]:
    return {name.strip().lower() for name in names}


def _advertised_gib(mib: int) -> int:
    # EC2 lists the "24 GB" of an A10G or L4 as 22888 MiB, and the "16 GB" of a T4 as 16384.
    return mib // 1024 if mib % 1024 == 0 else round(mib * 2**20 / 10**9)


def _nothing_fits(target: _Target, objections: dict[InstanceType, str]) -> BadInput:
    asked = [
        f"{amount:g} {unit}"
        for amount, unit in ((target.vcpus, "vCPUs"), ((target.memory_mib or 0) / 1024, "GiB"), (target.gpus, "GPUs"))
        if amount
    ]
    closest = sorted(objections, key=lambda candidate: (candidate.architecture != target.architecture, candidate.name))
    near = "; ".join(f"{candidate.name}: {objections[candidate]}" for candidate in closest[:3])
    usual = "1, 4 or 8 GPUs" if target.gpus else "2, 4 or 8 GiB for each of 2, 4, 8, 16, 32, 48 or 64 vCPUs"
    return BadInput(
        f"no usable instance type has {listed(asked)}; " + (f"left out were {near}" if near else f"ask for {usual}")
    )
