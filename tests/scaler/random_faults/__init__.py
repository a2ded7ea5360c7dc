"""Seeded runs of the real tick on the simulator, with a random cluster, random load and random faults."""
