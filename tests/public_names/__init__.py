"""The names that every later release must keep."""
