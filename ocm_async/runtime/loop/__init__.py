"""The control loop: from a change in a cache to a reconcile, and what follows it.

A `runner` maps each change to keys, and its `workers` take them from the work `queue`. After a
reconcile, `retries` decides whether the key comes back, `pauses` requeues it when a pause ends, and
`own_writes` keeps its own writes from requeuing it. All of this starts afresh with each new leader.
"""
