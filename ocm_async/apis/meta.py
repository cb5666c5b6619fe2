"""Owner references and conditions. A merge patch replaces these lists whole, so none is trimmed."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from operator import attrgetter
from typing import Annotated

from pydantic import AfterValidator

from ocm_async import clock
from ocm_async.apis.base.record import NULL_IS_EMPTY, Object, Part, Word, at, record
from ocm_async.apis.base.sharing import SHARED, sharing
from ocm_async.kube.resource import Json
from ocm_async.memo import MIB


@record
class OwnerReference(Part):
    api_version: Word
    kind: Word
    name: Word
    uid: Word
    controller: bool | None = None
    block_owner_deletion: bool | None = None

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


@record
class Condition(Part):
    type: Word
    status: Word
    reason: Word | None = None
    message: Word | None = None
    last_transition_time: Word | None = None
    observed_generation: int | None = None


@record
class LastChange(Part):
    time: str = ""
    manager: str = ""
    cause: str = ""


Owners = Annotated[tuple[OwnerReference, ...], NULL_IS_EMPTY, SHARED]
# Those that were set in the same second are mostly equal.
Conditions = Annotated[
    tuple[Annotated[Condition, AfterValidator(sharing(2 * MIB))], ...], NULL_IS_EMPTY
]


@record
class HasConditions(Object):
    conditions: Conditions = at("status", "conditions", default=())


_LONGEST_CAUSE = 256
_CONTENT = attrgetter("reason", "message", "observed_generation")


def timestamp(moment: datetime | None = None) -> str:
    """RFC 3339 in UTC and whole seconds, as Kubernetes writes it. The default is now."""
    return (moment or clock.now()).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def time_text(seconds: float) -> str:
    return _whole_time_text(math.floor(seconds))


@lru_cache(maxsize=256)
def _whole_time_text(seconds: int) -> str:
    return timestamp(datetime.fromtimestamp(seconds, UTC))


def seconds_of(text: str | None, otherwise: float) -> float:
    """Return the seconds since 1970 of an RFC 3339 time, or `otherwise` if it is none."""
    try:
        return datetime.fromisoformat(text or "").timestamp()
    except ValueError:
        return otherwise


def last_change(body: Json) -> Json:
    """Return who last changed an object's spec and why, in the shape of `LastChange`."""
    metadata = body["metadata"]
    managers = [
        (it.get("time") or "", it.get("manager") or "")
        for it in metadata.get("managedFields") or ()
        if "f:spec" in (it.get("fieldsV1") or ())
    ]
    time, manager = max(managers, default=("", ""))
    cause = (metadata.get("annotations") or {}).get("kubernetes.io/change-cause", "")
    return {"time": time, "manager": manager, "cause": cause[:_LONGEST_CAUSE]}


def find_condition(conditions: Conditions, condition_type: str) -> Condition | None:
    for condition in conditions:
        if condition.type == condition_type:
            return condition
    return None


def with_condition(
    conditions: Conditions, wanted: Condition, now: str | None = None, *, renew: bool = False
) -> Conditions:
    """Update in place or append. The transition time moves only with the status, or to `renew`.

    If nothing changes, the very same tuple comes back.
    """
    stored = find_condition(conditions, wanted.type)
    kept = stored and stored.status == wanted.status and not renew
    since = stored.last_transition_time if stored and kept else None
    if since and _CONTENT(stored) == _CONTENT(wanted):
        return conditions
    wanted = replace(wanted, last_transition_time=since or now or timestamp())
    if stored is None:
        return (*conditions, wanted)
    return tuple(wanted if condition is stored else condition for condition in conditions)


def without_condition(conditions: Conditions, condition_type: str) -> Conditions:
    return tuple(condition for condition in conditions if condition.type != condition_type)
