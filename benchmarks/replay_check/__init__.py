"""One short trace through the replay and through the lab."""
