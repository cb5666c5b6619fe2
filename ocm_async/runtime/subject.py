"""Which objects, cluster and add-on a work queue key is about."""

from typing import Any, NamedTuple

from ocm_async.apis.base.record import Key
from ocm_async.runtime.source import Source


class Ref(NamedTuple):
    """A reference to an object of a watched source. The object need not exist."""

    source: Source[Any]
    key: Key


class Subject(NamedTuple):
    """What a key is about. The runtime gives no other meaning to a key's namespace and name."""

    # It gets the key's Events, pausing it pauses the key, and the key's state ends with it.
    primary: Ref
    # Pausing any of these pauses the key too.
    parents: tuple[Ref, ...] = ()
    # Reports filter by these. A key with an add-on and no cluster stands for the whole fleet.
    cluster: str = ""
    addon: str = ""
