"""Keep one mistake, or a restore that is half done, from removing a whole group of objects.

A group is what one cause can empty: an add-on's instances, or the Deliveries of one kind. One
key of a controller surveys the `group` and calls its `Brake` (`review`), which waits out the delay
and asks `decision` what may go and what a person must approve. Each member's own key then deletes
it. What must outlast the process is in a `ledger`, which `storage` keeps on one of the members.
"""
