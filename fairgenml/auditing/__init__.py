"""Internal: an audit's numbers, and how sure each is."""
