"""Keep one mistake, or a restore that is half done, from removing a whole group of objects.

A group is what one cause can empty: an add-on's instances, or the Deliveries of one kind. One
key of a controller surveys the `group` and calls its `Brake` (`review`), which waits out the delay
and asks `decision` what may go and what a person must approve. Each member's own key then deletes
it. What must outlast the process is in a `ledger`, which `storage` keeps on one of the members.
"""

from ocm_async.brake.group import Group, Parts, Survey
from ocm_async.brake.ledger import APPROVAL, LEDGER, carried, fingerprint
from ocm_async.brake.review import HELD_UNINSTALLS, Brake
from ocm_async.brake.settings import RemovalSettings
from ocm_async.brake.storage import stored_hold

__all__ = [
    "APPROVAL",
    "HELD_UNINSTALLS",
    "LEDGER",
    "Brake",
    "Group",
    "Parts",
    "RemovalSettings",
    "Survey",
    "carried",
    "fingerprint",
    "stored_hold",
]
