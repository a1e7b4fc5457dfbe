"""Internal: the objective and its margins. Out-of-fold scores in, a decision rule and its estimates out."""
