import logging
import signal
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from eks_spot.cli.options import PresetOption, SetOption, chosen_settings
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.names import check_namespace
from eks_spot.model.settings import Mode, Preset
from eks_spot.price_file import read_prices


def run(
    cluster: Annotated[str, typer.Option(metavar="NAME", help="The EKS cluster's name, as in its groups' tags.")],
    mode: Annotated[Mode, typer.Option(help="on acts; observe only logs what it would do.")] = Mode.OBSERVE,
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    prices: Annotated[Path | None, typer.Option(metavar="FILE", help="Read prices from a CSV file, not AWS.")] = None,
    standalone: Annotated[
        bool,
        typer.Option("--standalone", help="Beside your autoscaler: on exit, restore its priorities and nodes."),
    ] = False,
    autoscaler_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Where the priority ConfigMap is.")
    ] = keys.NAMESPACE,
) -> None:
    """Run the scaler: rank the groups by price, and consolidate nodes.

    Outside a pod it uses KUBECONFIG and boto3's usual environment.
    """
    # These are slow to import, and the other commands do without them.
    from eks_spot.aws.auto_scaling import AutoScaling
    from eks_spot.aws.prices import LivePrices
    from eks_spot.aws.session import new_session
    from eks_spot.kube.api import Api
    from eks_spot.kube.priority_map import PriorityMap
    from eks_spot.runtime import PriceSource, Runtime

    if mode is Mode.OFF:
        raise BadInput("--mode is 'off', in which there is no scaler to run; use on or observe")
    check_namespace("--autoscaler-namespace", autoscaler_namespace)
    settings = replace(chosen_settings(preset, assignments, mode), standalone=standalone, launches_unprotected=False)
    if prices:
        read_prices(prices, time.time())  # a bad file is refused now, not logged later
    api, session = Api.from_environment(), new_session()
    source: PriceSource = (lambda _, now: read_prices(prices, now)) if prices else LivePrices(session)
    priority_map = PriorityMap(api, autoscaler_namespace, creates=not standalone)
    runtime = Runtime(api, AutoScaling(session, cluster), priority_map, source, settings)

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log = logging.getLogger("eks_spot")
    log.setLevel(logging.INFO)
    log.info("Scaler for %s, in mode %s with preset %s", cluster, mode, preset)
    for assignment in assignments or ():
        log.info("Set %s", assignment)
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: runtime.stop())
    runtime.run()
