"""From a change in a cache to a reconcile, and what follows it.

A `runner` routes each change to keys, and its `workers` take them from the work `queue`. After a
reconcile, `retries` decides whether the key comes back, `pauses` wakes it when a pause ends, and
`own_writes` keeps its own writes from waking it. All of this, and the `state` that controllers
keep, lasts for one `term` of leadership.
"""
