"""Internal: checked input, its columns, labels and groups."""
