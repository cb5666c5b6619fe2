"""What should be true on a cluster.

A controller reads caches, decides, and hands its decision to the runtime as an intent. It has no
code for retries, pauses, dry runs or leader election. Controllers come in families, one folder
each, which do not import one another. `catalog` picks among them for `--controllers`.
"""
