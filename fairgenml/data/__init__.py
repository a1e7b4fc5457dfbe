"""Internal: checked input, groups and tables."""
