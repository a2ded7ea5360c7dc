import logging
import signal
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from eks_spot.cli.options import PresetOption, SetOption, chosen_settings
from eks_spot.cli.source import ContextOption, KubeconfigOption, ProfileOption
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.names import check_namespace
from eks_spot.model.settings import Mode, Preset
from eks_spot.monitoring import LogFormat, configure_logs


def run(
    cluster: Annotated[str, typer.Option(metavar="NAME", help="The EKS cluster's name, as in its groups' tags.")],
    mode: Annotated[Mode, typer.Option(help="on acts; observe only logs what it would do.")] = Mode.OBSERVE,
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    prices: Annotated[Path | None, typer.Option(metavar="FILE", help="Read prices from a CSV file.")] = None,
    queue: Annotated[
        str | None, typer.Option(metavar="URL", help="The SQS queue of interruption notices. By default, none.")
    ] = None,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve /healthz and /metrics.")] = None,
    log_format: Annotated[LogFormat | None, typer.Option(help="By default json, or text on a terminal.")] = None,
    standalone: Annotated[
        bool,
        typer.Option("--standalone", help="Beside your autoscaler: on exit, restore its priorities and nodes."),
    ] = False,
    autoscaler_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Where the priority ConfigMap is.")
    ] = keys.NAMESPACE,
    context: ContextOption = None,
    kubeconfig: KubeconfigOption = None,
    profile: ProfileOption = None,
    region: Annotated[str | None, typer.Option(metavar="NAME", help="The AWS region. By default, AWS_REGION.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --log-format json.")] = False,
) -> None:
    """Run the scaler.

    It ranks the groups by price, consolidates nodes, and handles interruptions.

    \b
    Examples:
      eks-spot run --cluster prod --context prod
      eks-spot run --cluster prod --mode on --standalone --queue URL
    """
    from eks_spot.aws.auto_scaling import AutoScaling
    from eks_spot.aws.queue import Queue
    from eks_spot.aws.session import new_session
    from eks_spot.kube.api import Api
    from eks_spot.kube.kubeconfig import find_context
    from eks_spot.kube.priority_map import PriorityMap
    from eks_spot.monitoring import Monitor
    from eks_spot.price_file import read_prices
    from eks_spot.price_source import price_source
    from eks_spot.runtime import Runtime

    if mode is Mode.OFF:
        raise BadInput("--mode is 'off', in which there is no scaler to run; use on or observe")
    check_namespace("--autoscaler-namespace", autoscaler_namespace)
    settings = replace(chosen_settings(preset, assignments, mode), standalone=standalone, launches_unprotected=False)
    if prices:
        read_prices(prices, time.time())  # a mistake in what was typed is named before one in the environment
    api, session = Api.of(find_context(context, kubeconfig), profile), new_session(profile, region)
    source, notices = price_source(session, prices), Queue(session, queue) if queue else None
    priority_map = PriorityMap(api, autoscaler_namespace, creates=not standalone)
    monitor = Monitor(api, autoscaler_namespace, settings, listen)
    runtime = Runtime(api, AutoScaling(session, cluster), priority_map, source, notices, monitor, settings)

    configure_logs(LogFormat.JSON if as_json else log_format)
    log = logging.getLogger("eks_spot")
    log.info("Scaler for %s, in mode %s with preset %s", cluster, mode, preset)
    for assignment in assignments or ():
        log.info("Set %s", assignment)
    if not queue:
        log.info("There is no --queue, so interruptions come unannounced")
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: runtime.stop())
    runtime.run()
