"""Internal: table files. A file in, a DataFrame out, and back as CSV."""
