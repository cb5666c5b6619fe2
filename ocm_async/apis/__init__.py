"""The kinds that the operator reads and writes, as compact validated records."""
