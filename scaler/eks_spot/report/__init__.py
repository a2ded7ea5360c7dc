"""The planner's, the ranking's and the catalog's records, as tables and as JSON."""
