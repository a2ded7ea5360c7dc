"""A cluster, its groups and an autoscaler on a simulated clock, around the real tick and planner."""

from eks_spot.sim.simulation import Simulation

__all__ = ["Simulation"]
