"""Whether Pulumi can start a dynamic provider. It looks for Python in another way than it does for the program."""

import os
import shlex
import sys
from pathlib import Path

import yaml
from pulumi.runtime.settings import get_root_directory

from eks_spot.model.errors import BadInput


def require_dynamic_providers() -> None:
    """Pulumi's own message would have the user make a second, empty environment."""
    if not (root := get_root_directory()):
        return
    if (expected := _expected_environment(Path(root))) and not expected.is_dir():
        link = shlex.join(["ln", "-sfn", os.path.relpath(sys.prefix, expected.parent), str(expected)])
        raise BadInput(
            f"check_leftovers needs a dynamic provider, which Pulumi would start from {expected}, and this program's "
            f"environment is {sys.prefix}; run `{link}`, or give check_leftovers=False"
        )


def _expected_environment(root: Path) -> Path | None:
    """As pulumi-resource-pulumi-python has it: from the program's folder, and with no search upwards."""
    settings = next((path for name in ("Pulumi.yaml", "Pulumi.yml") if (path := root / name).is_file()), None)
    project = yaml.safe_load(settings.read_bytes()) if settings else {}
    runtime, main = project.get("runtime"), root / project.get("main", ".")
    options = (runtime.get("options") if isinstance(runtime, dict) else None) or {}
    usual = ".venv" if options.get("toolchain") == "uv" else None
    folder = options.get("virtualenv") or os.environ.get("PULUMI_RUNTIME_VIRTUALENV") or usual
    return (main if main.is_dir() else main.parent) / folder if folder else None
