"""Internal: the stages of a search, its budget, checkpoint and result. Start reading at `_search`."""
