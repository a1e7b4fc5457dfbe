"""Internal: the fitted predictor and its file. Nothing here imports the search."""
