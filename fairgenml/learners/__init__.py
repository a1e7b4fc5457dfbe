"""Internal: each family of classifiers, with its space, its starting points and its cost."""
