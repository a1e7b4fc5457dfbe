"""Internal: from out-of-fold scores to a decision rule. It settles the selection rate, and evolves the weights."""
