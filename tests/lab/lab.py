"""The whole lab, started and stopped as one."""

import threading
import traceback
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tests.lab.addons import Addons
from tests.lab.autoscaler_pods import AutoscalerPods
from tests.lab.cloud.server import Cloud
from tests.lab.control_plane import ControlPlane
from tests.lab.machines import Machines
from tests.lab.programs import Processes, wait_for
from tests.lab.stack import Stack

KUBERNETES_VERSION = "1.35"
"""What the stack asks for. The control plane is 1.34, which serves all that the 1.35 autoscaler watches."""


@dataclass
class Lab:
    cloud: Cloud
    plane: ControlPlane
    stack: Stack
    processes: Processes
    problems: list
    """What would have gone wrong on AWS: a node that did not join, a container that died."""

    def wait_for(self, what, condition, seconds=180):
        def checked():
            assert not self.problems, self.problems
            return condition()

        try:
            return wait_for(what, checked, seconds)
        except TimeoutError as error:
            error.add_note(
                f"The logs are in {self.processes.folder}. The scalers':\n{self.processes.logs('scaler-*')[-4000:]}"
            )
            raise


@contextmanager
def running_lab(folder):
    with ExitStack() as cleanup:
        processes, problems, stopping = Processes(folder / "logs"), [], threading.Event()
        cleanup.callback(processes.stop)
        plane = ControlPlane(folder, processes)
        plane.start()
        cloud = Cloud()
        cleanup.callback(cloud.stop)

        def keep_reconciling(part):
            while not stopping.wait(0.5):
                try:
                    part.reconcile()
                except Exception:  # noqa: BLE001 - reported to the test
                    problems.append(traceback.format_exc())

        pods = AutoscalerPods(folder, cloud, plane, processes, problems)
        for part in (Machines(cloud, plane, problems), Addons(cloud, plane), pods):
            thread = threading.Thread(target=keep_reconciling, args=[part], daemon=True)
            thread.start()
            cleanup.callback(thread.join)
        cleanup.callback(stopping.set)
        yield Lab(cloud, plane, Stack(folder, cloud, plane), processes, problems)
