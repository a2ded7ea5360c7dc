"""Follows the sidecar's Dockerfile without Docker: a virtual environment is the base image, and a folder is /app."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import yaml

from eks_spot.model import keys
from tests.builders import BIG, files, node, pods
from tests.installs.commands import environment, run
from tests.lab.light import running_light_lab
from tests.lab.light.cloud import SCALER
from tests.lab.programs import free_port, terminate
from tests.loopback import go_offline


@dataclass
class Image:
    root: Path
    variables: dict = field(default_factory=dict)
    entrypoint: list = field(default_factory=list)


def build(context, root):
    """It refuses whatever it would not follow as Docker does."""
    image, ignored = Image(root), _lines(context / ".dockerignore")
    assert all(re.fullmatch(r"\*\*/[^/]+", each) for each in ignored), f"only **/NAME is understood: {ignored}"
    ignore = shutil.ignore_patterns(*(each.removeprefix("**/") for each in ignored))
    root.mkdir()
    for line in _lines(context / "Dockerfile"):
        instruction, _, rest = line.partition(" ")
        rest = re.sub(r"(?<=[ =])/app\b", lambda _: f"{root}/app", rest)
        match instruction, shlex.split(rest):
            case "FROM", [base]:
                _start_from(base, image)
            case "COPY", [source, target] if Path(target).is_relative_to(root):
                Path(target).parent.mkdir(parents=True, exist_ok=True)
                if (context / source).is_dir():
                    shutil.copytree(context / source, target, ignore=ignore, dirs_exist_ok=True)
                else:
                    shutil.copy(context / source, target)
            case "RUN", words if all(Path(root, word).is_relative_to(root) for word in words):
                run("sh", "-ec", rest, cwd=root, online=True, **image.variables)
            case "ENV", assignments:
                image.variables |= dict(each.split("=", 1) for each in assignments)
            case "USER", _:
                _check_readable_by_all(root / "app")
            case "ENTRYPOINT", _:
                image.entrypoint = json.loads(rest)
            case _:
                raise AssertionError(f"the check cannot follow this line of the Dockerfile: {line}")
    return image


def check_sidecar(image, project, folder):
    go_offline(os.environ)
    listing = "import pkgutil; print(*(each.name for each in pkgutil.iter_modules()))"
    modules = run("python", "-c", listing, cwd=image.root, **image.variables).split()
    assert "eks_spot" in modules and not [name for name in modules if "pulumi" in name], modules

    (snapshot := folder / "snapshot").mkdir(parents=True)
    # The scaler's own pod keeps one of the two.
    nodes = [node(name, BIG, pods(2, name)) for name in ("one", "other")]
    with running_light_lab(folder, files(*nodes).write(snapshot)) as lab:
        options = ["--standalone", "--cluster", lab.snapshot.cluster, "--image", "scaler:1", "--preset", "eager"]
        (container,) = _apply(lab.plane, project.eks_spot("manifests", *options))["template"]["spec"]["containers"]
        address = f"127.0.0.1:{free_port()}"
        arguments = [each.replace(f"$(POD_IP):{keys.SCALER_PORT}", address) for each in container["args"]]
        variables = lab.environment(SCALER, lab.plane.kubeconfig_of(keys.NAMESPACE, keys.SCALER)) | image.variables
        with (log := folder / "scaler.log").open("w") as output:
            command = [*image.entrypoint, *arguments, f"--prices={folder / 'prices.csv'}"]
            scaler = subprocess.Popen(command, cwd=image.root, env=variables, stdout=output, stderr=output)
        try:
            # A plan loads the solver, which a start alone does not.
            lab.wait_for("a plan", lambda: scaler.poll() is not None or "In mode on it would" in log.read_text())
            assert scaler.poll() is None
            lease = lab.plane.get(
                f"/apis/coordination.k8s.io/v1/namespaces/{keys.NAMESPACE}/leases/{keys.SCALER_LEASE}"
            )
            assert lease["spec"]["holderIdentity"]
            httpx2.get(f"http://{address}{container['livenessProbe']['httpGet']['path']}").raise_for_status()
            terminate(scaler)
            assert scaler.returncode == 0 and "Traceback" not in log.read_text()
        except Exception as error:
            error.add_note(log.read_text())
            raise
        finally:
            scaler.kill()


def _lines(path):
    return [line for line in path.read_text().replace("\\\n", " ").splitlines() if line and not line.startswith("#")]


def _start_from(base, image):
    version = re.fullmatch(r"python:(3\.\d+)-slim", base)[1]
    found = subprocess.run(["uv", "python", "find", "--system", version], capture_output=True, text=True, check=False)
    if found.returncode:
        print(f"There is no Python {version} here, so {sys.version.split()[0]} stands in for the image's")
    run(
        "uv",
        "venv",
        "--quiet",
        "--seed",
        f"--python={found.stdout.strip() or sys.executable}",
        "base",
        cwd=image.root,
        online=True,
    )
    image.variables["PATH"] = os.pathsep.join([str(image.root / "base/bin"), environment()["PATH"]])


def _check_readable_by_all(folder):
    assert not [path for path in folder.rglob("*") if not path.stat().st_mode & 0o004]


def _apply(plane, text):
    """Returns the Deployment's spec."""
    for manifest in yaml.safe_load_all(text):
        # The lab has made the Lease and the state's ConfigMap for itself.
        plane.delete(f"{plane.collection_of(manifest)}/{manifest['metadata']['name']}")
        made = plane.add(manifest)
    return made["spec"]
