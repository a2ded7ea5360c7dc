"""From resources to what the rules are about. A reader never fails; what it returns reads values only when asked."""
