"""Internal: genomes, their operators, and an ask-and-tell population. It knows no data, clock or workers."""
