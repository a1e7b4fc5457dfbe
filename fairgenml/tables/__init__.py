"""Internal: table files. A file in, a DataFrame out, and back in the format that a name promises."""
