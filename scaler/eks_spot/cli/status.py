from eks_spot.cli.options import AsJson, print_json
from eks_spot.cli.source import (
    ClusterOption,
    ContextOption,
    Folder,
    KubeconfigOption,
    PricesOption,
    ProfileOption,
    RegionOption,
    Target,
    saved_or_live,
)


def status(
    folder: Folder = None,
    as_json: AsJson = False,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    cluster: ClusterOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
    prices: PricesOption = None,
) -> None:
    """Show cost, the saving so far, and what is under way.

    It changes nothing, and shows the cost of a cluster with no scaler too.

    \b
    Examples:
      eks-spot status --context prod
      eks-spot status snapshot --json
    """
    from eks_spot.monitoring.status import status_of
    from eks_spot.report.status import print_status, status_json
    from eks_spot.report.tables import new_console
    from eks_spot.snapshot.signs import read_signs

    with saved_or_live(folder, Target(context, kubeconfig, cluster, profile, region), prices) as source:
        snapshot = source.snapshot()
        result = status_of(snapshot, read_signs(source.folder, snapshot.now))
    if as_json:
        print_json({**status_json(result), "warnings": source.warnings})
    else:
        print_status(result, new_console())
