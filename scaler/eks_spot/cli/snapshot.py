from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from eks_spot.cli.options import AsJson, print_json
from eks_spot.cli.source import (
    ClusterOption,
    ContextOption,
    KubeconfigOption,
    PricesOption,
    ProfileOption,
    RegionOption,
    Target,
)
from eks_spot.cli.warning_lines import noted_warnings


def snapshot(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that holds no snapshot yet.")],
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    cluster: ClusterOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
    prices: PricesOption = None,
    as_json: AsJson = False,
) -> None:
    """Save what the other commands read of a live cluster.

    It holds names, labels and requests, and no environment values, commands or secrets.

    \b
    Examples:
      eks-spot snapshot prod-today --context prod
      eks-spot plan prod-today
    """
    from eks_spot.doctor import EXAMINATION_FILE, examine
    from eks_spot.live import capture
    from eks_spot.snapshot import check_free, write_snapshot

    check_free(folder)
    with noted_warnings() as warnings:
        connection = Target(context, kubeconfig, cluster, profile, region).connect()
        taken = replace(capture(connection, prices), extras={EXAMINATION_FILE: examine(connection)})
    files = write_snapshot(taken, folder)
    counts = {"objects": len(taken.items), "groups": len(taken.groups)}
    if as_json:
        saved = {"folder": str(folder), "files": files, "cluster": taken.cluster, "region": taken.region}
        print_json({**saved, **counts, "warnings": warnings})
    else:
        typer.echo(
            f"Saved {taken.cluster} in {taken.region}. Objects: {counts['objects']:,}. Groups: {counts['groups']}."
        )
        typer.echo(f"Next: eks-spot plan {quote(str(folder))}")
