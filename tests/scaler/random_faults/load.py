"""What users and the market do during a run. Much of it is aimed at the move under way, where it does most harm."""

from functools import partial

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import Mark
from eks_spot.model.notices import Cause
from eks_spot.model.pods import Owner, Plea
from eks_spot.model.prices import Prices
from eks_spot.model.settings import OptOut

_JOB = Owner("Job", "shop", "report")


class Load:
    def __init__(self, audit, draw, undeployed):
        self._audit, self._draw, self._undeployed = audit, draw, undeployed
        self._simulation = simulation = audit.simulation
        self._kubernetes, self._cloud, self._after = simulation.kubernetes, simulation.cloud, simulation.clock.after
        self._list_prices = simulation.prices.spot
        self._weights = {
            self.scaling: 5,
            self.new_workload: 2,
            self.rollout: 3,
            self.deletion: 1,
            self.job: 3,
            self.price_change: 4,
            self.unready_pod: 2,
            self.pod_annotation: 1,
            self.cordon: 1,
            self.uncordon: 1,
            self.node_annotation: 1,
            self.pause: 1.5,
            self.no_capacity: 1,
            self.no_joining: 1,
            self.reclaim: 0.5,
            self.interruption: 2,
            self.maintenance: 0.5,
            self.termination: 0.5,
            self.hint: 0.5,
        }

    def happen(self):
        (event,) = self._draw.choices(list(self._weights), list(self._weights.values()))
        if not self._simulation.faults.kubernetes_down and (what := event()):
            self._audit.note(f"Load: {event.__name__} {what}")
            self._audit.counts[f"load: {event.__name__}"] += 1

    def scaling(self):
        if workload := self._deployment():
            replicas = self._draw.choice([0, 1, 1, 2, 3, 6])
            self._kubernetes.scale(workload.id, replicas)
            return f"{workload.id} to {replicas}"
        return None

    def new_workload(self):
        if self._undeployed and (workload := self._undeployed.pop()):
            self._kubernetes.scale(workload.id, workload.replicas)
            return workload.id
        return None

    def rollout(self):
        if workload := self._deployment():
            self._count_if_surging(workload, "rollouts")
            self._kubernetes.roll_out(workload.id)
        return workload and workload.id

    def deletion(self):
        if workload := self._deployment():
            self._count_if_surging(workload, "deletions")
            self._kubernetes.delete(workload.parent)
            # Until its budget goes too, a released pod cannot be evicted, and the scaler does not delete it.
            self._after(self._duration(), partial(self._delete_budgets, self._kubernetes.templates[workload.id]))
        return workload and workload.parent

    def job(self):
        pod = self._kubernetes.create(self._kubernetes.templates[_JOB])
        self._after(self._draw.uniform(30, 600), partial(self._kubernetes.forget, pod.uid))
        return pod.key

    def price_change(self):
        spot = {key: price * self._draw.uniform(0.4, 1.8) for key, price in self._list_prices.items()}
        self._simulation.prices = Prices(spot)
        return "of every type"

    def unready_pod(self):
        def set_ready(uid, ready):
            if now := self._kubernetes.pods.get(uid):
                self._kubernetes.pods[uid] = replace(now, ready=ready, changed_at=self._simulation.clock.now)

        if (pod := self._pod()) and pod.ready:
            set_ready(pod.uid, False)
            self._after(self._duration(), partial(set_ready, pod.uid, True))
            return pod.key
        return None

    def pod_annotation(self):
        if pod := self._pod():
            plea = Plea(OptOut.KARPENTER, f"{keys.DO_NOT_DISRUPT}=true")
            self._kubernetes.pods[pod.uid] = replace(pod, pleas=(plea,))
        return pod and pod.key

    def cordon(self):
        # Cordoning a cordoned node changes nothing, so nobody could tell.
        if (node := self._node()) and not node.cordoned and Mark.CORDONED not in node.marks:
            self._change(node.name, cordoned=True)
            self._audit.users_cordons.add(node.name)
            self._after(self._duration(), partial(self._uncordon, node.name))
            return node.name
        return None

    def uncordon(self):
        if (node := self._node()) and Mark.CORDONED in node.marks:
            self._uncordon(node.name)
            return node.name
        return None

    def node_annotation(self):
        if node := self._node():
            # Likewise, the autoscaler's annotation is already there while the scaler holds the node.
            key = keys.DO_NOT_DISRUPT if Mark.HELD in node.marks else keys.SCALE_DOWN_DISABLED
            self._change(node.name, opt_out=f"{key}=true")
            self._after(self._duration(), partial(self._change, node.name, opt_out=""))
        return node and node.name

    def pause(self):
        def resume():
            self._simulation.pause = self._audit.paused_at = None

        if self._simulation.pause is not None:
            return None
        self._simulation.pause, self._audit.paused_at = "", self._simulation.clock.now
        self._after(seconds := self._duration(), resume)
        return f"for {seconds:.0f} s"

    def no_capacity(self):
        self._cloud.choose_type = lambda _: None
        self._after(seconds := self._duration(), partial(setattr, self._cloud, "choose_type", self.any_type))
        return f"for {seconds:.0f} s"

    def no_joining(self):
        self._cloud.boot_seconds = self._draw.choice([400, 10**6])
        self._after(seconds := self._duration(), partial(setattr, self._cloud, "boot_seconds", 60))
        return f"for {seconds:.0f} s"

    def reclaim(self):
        if node := self._node():
            self._cloud.reclaim(node.instance_id)
        return node and node.name

    def interruption(self):
        seconds = self._draw.choice([120, 120, 45])
        return self._doom(seconds, lambda instance_id: self._cloud.interrupt(instance_id, seconds))

    def maintenance(self):
        seconds = self._draw.choice([300, 1500])
        return self._doom(seconds, lambda instance_id: self._cloud.tell(Cause.MAINTENANCE, instance_id, seconds))

    def termination(self):
        refill = self._draw.random() < 0.5
        seconds = keys.TERMINATION_HOOK_SECONDS if self._cloud.has_hooks else 0
        return self._doom(seconds, partial(self._cloud.terminate, refill=refill))

    def hint(self):
        if node := self._node():
            self._cloud.tell(Cause.REBALANCE, node.instance_id)
        return node and node.name

    def _doom(self, seconds, tell):
        if (node := self._node()) and node.instance_id not in self._audit.deadlines:
            self._audit.deadlines[node.instance_id] = self._simulation.clock.now + seconds
            tell(node.instance_id)
            return f"{node.name} in {seconds} s"
        return None

    def any_type(self, group):
        return self._draw.choice(group.types)

    def _delete_budgets(self, pod):
        floors = self._kubernetes.budget_floors
        floors[:] = [(budget, floor) for budget, floor in floors if not budget.pods.selects(pod)]

    def _uncordon(self, name):
        self._change(name, cordoned=False)
        self._audit.users_cordons.discard(name)

    def _change(self, name, **fields):
        if node := self._kubernetes.nodes.get(name):
            self._kubernetes.nodes[name] = replace(node, **fields)

    def _count_if_surging(self, workload, what):
        if any(pod.released and pod.owner == workload.id for pod in self._kubernetes.pods.values()):
            self._audit.counts[f"{what} in mid-surge"] += 1

    def _duration(self):
        return self._draw.choice([5, 30, 120, 300]) * self._draw.uniform(0.5, 1)

    def _node(self):
        nodes = list(self._kubernetes.nodes.values())
        return self._pick([node for node in nodes if Mark.HELD in node.marks], nodes)

    def _pod(self):
        pods = [pod for pod in self._kubernetes.pods.values() if pod.node and not pod.goes_with_node]
        moving = self._moving()
        return self._pick([pod for pod in pods if pod.owner in moving], pods)

    def _deployment(self):
        """The ReplicaSet of one that is running, and not in a rollout."""
        cluster, waiting = self._kubernetes.cluster(), [each.id for each in self._undeployed]
        latest = {each.parent: each for each in cluster.workloads if each.parent and each.id not in waiting}
        steady = [each for each in latest.values() if not self._kubernetes.is_rolling_out(each.id)]
        moving = self._moving()
        return self._pick([each for each in steady if each.id in moving], steady)

    def _moving(self):
        pods, nodes = self._kubernetes.pods.values(), self._kubernetes.nodes
        released = [pod.owner for pod in pods if pod.released]
        return released or [pod.owner for pod in pods if pod.node in nodes and Mark.HELD in nodes[pod.node].marks]

    def _pick(self, in_the_move, every):
        among = in_the_move if in_the_move and self._draw.random() < 0.75 else every
        return self._draw.choice(among) if among else None
