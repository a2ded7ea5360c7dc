"""Real programs on loopback, with stand-ins for what only AWS has. docs/lab.md describes it."""
