from eks_spot.cli.options import AsJson, PresetOption, SetOption, chosen_settings, print_json
from eks_spot.cli.source import (
    ClusterOption,
    ContextOption,
    Folder,
    KubeconfigOption,
    PricesOption,
    ProfileOption,
    RegionOption,
    Target,
    load_snapshot,
)
from eks_spot.model.settings import Preset


def rank(
    folder: Folder = None,
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    as_json: AsJson = False,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    cluster: ClusterOption = None,
    profile: ProfileOption = None,
    region: RegionOption = None,
    prices: PricesOption = None,
) -> None:
    """Show the order in which groups would grow, and why.

    \b
    Examples:
      eks-spot rank --context prod
      eks-spot rank snapshot --json
    """
    from eks_spot.ranking import live_ranking
    from eks_spot.report.ranking import print_ranking, ranking_json
    from eks_spot.report.tables import new_console

    settings = chosen_settings(preset, assignments)
    snapshot = load_snapshot(folder, Target(context, kubeconfig, cluster, profile, region), prices, inferring=False)
    ranking = live_ranking(snapshot.as_paid(settings), settings=settings)
    if as_json:
        print_json(ranking_json(ranking))
    else:
        print_ranking(ranking, new_console())
