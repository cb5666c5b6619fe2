"""The Kubernetes kinds that the operator reads and writes, one module for each API group.

A kind is declared as a record: a small frozen dataclass with only the fields that some controller
needs. Caches hold records, controllers compare and copy them, and `base` turns them from and into
JSON. Each kind has one record, whichever API version a cluster serves.
"""
