"""From a program's `settings={...}` to the text that the scaler reads, in its arguments or in a group's tags."""

import re
from collections.abc import Mapping, Sequence

import pulumi

from eks_spot.catalog.group_tags import LONGEST_TAG_VALUE
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.setting_parser import field_name, read_settings
from eks_spot.model.settings import SETTABLE

SettingsInput = pulumi.Input[Mapping[str, pulumi.Input[str | bool | float | Sequence[pulumi.Input[str]]]]]


def checked_texts(field: str, settings: object, *, of_pool: bool = False) -> dict[str, str]:
    """By name, in order, so that neither spelling nor order changes a resource."""
    if settings is None:
        return {}
    if not isinstance(settings, Mapping):
        raise BadInput(f'{field} is {settings!r}; give names and values, as in {{"movable_kinds": ["Job"]}}')
    written = [(str(name), _text(field, str(name), value)) for name, value in settings.items()]
    read_settings(written, SETTABLE, f"{field}[{{!r}}]", of_pool=of_pool)
    return dict(sorted((field_name(name), text.strip()) for name, text in written))


def setting_tags(field: str, settings: object) -> dict[str, str]:
    tags = {}
    for name, text in checked_texts(field, settings, of_pool=True).items():
        # Spaces part a list as well as commas do, and not every AWS service takes a comma in a tag.
        tags[keys.SETTING_TAG_PREFIX + name] = value = re.sub(r"[\s,;]+", " ", text).strip()
        if len(value) > LONGEST_TAG_VALUE:
            raise BadInput(
                f"{field}[{name!r}] has {len(value)} characters; use up to {LONGEST_TAG_VALUE}, so that it fits in a "
                "tag, or give it to the scaler, for the whole cluster"
            )
    return tags


def _text(field: str, name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        # A number that has been through the engine is a float.
        return str(value).removesuffix(".0")
    if isinstance(value, str):
        return str(value)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return ("; " if field_name(name) == "windows" else ",").join(value)
    raise BadInput(f"{field}[{name!r}] is {value!r}; give a string, a number, True or False, or a list of strings")
