import tempfile
import time
from pathlib import Path

from tests.installs import image, package

began = time.monotonic()


def passed(what):
    print(f"{time.monotonic() - began:4.0f} s  {what}", flush=True)


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name).resolve()
    repository = package.commit_working_tree(scratch / "repository")
    for way, source in {
        "a wheel": package.build_wheel(repository).as_uri(),
        "a git URL": f"git+{repository.as_uri()}",
    }.items():
        project = package.Project(scratch / way.split()[1])
        project.install(f"pulumi-eks-spot @ {source}")
        project.check_demo()
        passed(f"From {way}: the demo runs")
        project.install(f"pulumi-eks-spot[policies] @ {source}")
        project.check_preview()
        passed(f"From {way}: a new Pulumi project imports the components, and the policy pack judges it")
    built = image.build(Path(project.eks_spot("manifests", "--build-context").strip()), scratch / "image")
    passed("The Dockerfile's steps succeed")
    image.check_sidecar(built, project, scratch / "lab")
    passed("With no Pulumi, the scaler of the printed manifests takes its Lease, plans and is healthy")
