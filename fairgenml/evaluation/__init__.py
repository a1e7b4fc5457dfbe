"""Internal: folds and masks. A decoded genome in, its out-of-fold scores out."""
