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
    saved_or_live,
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

    It is the order that the scaler would publish for the expander.

    \b
    Examples:
      eks-spot rank --context prod
      eks-spot rank snapshot --json
    """
    from eks_spot.ranking import live_ranking
    from eks_spot.report.ranking import print_ranking, ranking_json
    from eks_spot.report.tables import new_console

    settings = chosen_settings(preset, assignments)
    with saved_or_live(folder, Target(context, kubeconfig, cluster, profile, region), prices) as source:
        snapshot = source.snapshot(inferring=False)
    ranking = live_ranking(snapshot.as_paid(settings), settings=settings)
    if as_json:
        print_json({**ranking_json(ranking), "warnings": source.warnings})
    else:
        print_ranking(ranking, new_console())
