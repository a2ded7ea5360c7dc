from eks_spot.cli.options import AsJson, Folder, PresetOption, SetOption, chosen_settings, print_json
from eks_spot.model.settings import Preset
from eks_spot.ranking import live_ranking
from eks_spot.report.ranking import print_ranking, ranking_json
from eks_spot.report.tables import new_console
from eks_spot.snapshot import read_snapshot


def rank(
    folder: Folder, preset: PresetOption = Preset.BALANCED, assignments: SetOption = None, as_json: AsJson = False
) -> None:
    """Show the order in which a saved cluster's groups would grow, and why."""
    settings = chosen_settings(preset, assignments)
    ranking = live_ranking(read_snapshot(folder).as_paid(settings), settings=settings)
    if as_json:
        print_json(ranking_json(ranking))
    else:
        print_ranking(ranking, new_console())
