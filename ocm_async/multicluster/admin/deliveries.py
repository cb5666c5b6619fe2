"""What a source's Deliveries should hold, and what they say of each cluster. It is pure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ocm_async.apis.base import codec
from ocm_async.apis.base.record import FrozenMap, Key
from ocm_async.apis.bookkeeping import without_bookkeeping
from ocm_async.apis.delivery import (
    KIND_LABEL,
    LONGEST_MESSAGE,
    Delivery,
    SourceRef,
    Withdrawal,
    delivery_name,
)
from ocm_async.apis.meta import timestamp
from ocm_async.apis.multicluster import Report, State, Template, Wrapper
from ocm_async.multicluster.members import Member, join_command, member_at
from ocm_async.multicluster.payloads import all_deliveries
from ocm_async.multicluster.status import Answer
from ocm_async.runtime import Caches

# Bytes for the messages of all clusters together, so that a status still fits its object.
_ROOM_FOR_MESSAGES = 200_000


def deliveries_of(kind: type[Wrapper], source: Key, caches: Caches) -> dict[Member, Delivery]:
    """One that is in no joined cluster's namespace counts for nothing. Raises on doubt."""
    found = caches.cached(all_deliveries(kind)).named(delivery_name(kind, source)).complete()
    return {member: it for it in found if (member := member_at(it.namespace, caches))}


def delivery_for(source: Wrapper) -> Delivery:
    """Without a namespace, and without a spec until `with_payload` adds it."""
    reference = SourceRef(
        kind=source.resource.kind,
        namespace=source.namespace,
        name=source.name,
        uid=source.uid,
        generation=source.generation,
        labels=FrozenMap(without_bookkeeping(source.labels)),
    )
    return Delivery(
        name=delivery_name(type(source), source.key),
        labels=FrozenMap({KIND_LABEL: reference.kind}),
        source=reference,
        digest=source.template_digest,
    )


def with_payload(wanted: Delivery, whole: Wrapper) -> Delivery:
    template = codec.encode(whole.template or Template())
    return replace(wanted, spec={"source": codec.encode(wanted.source), "template": template})


def is_current(stored: Delivery | None, wanted: Delivery) -> bool:
    """A source's generation alone is no news, or each edit of a placement would reach everyone."""
    if stored is None or stored.withdrawn or stored.digest != wanted.digest:
        return False
    return (stored.source.uid, stored.source.labels) == (wanted.source.uid, wanted.source.labels)


def amended(stored: Delivery, wanted: Delivery) -> Delivery:
    labelled = replace(stored, labels=FrozenMap({**stored.labels, **wanted.labels}))
    return labelled if is_current(stored, wanted) else _rewritten(labelled, wanted)


def tombstone_of(stored: Delivery, how: Withdrawal) -> Delivery:
    """It keeps nothing of its source but the name."""
    source = replace(stored.source, labels=FrozenMap())
    spec = {"source": codec.encode(source), "withdrawn": how.value}
    return _rewritten(stored, replace(stored, source=source, withdrawn=how, digest=b"", spec=spec))


def answer_of(
    cluster: str, member: Member | None, stored: Delivery | None, wanted: Delivery
) -> Answer | None:
    """None while the cluster has not answered on what it is to have."""
    namespace = wanted.source.namespace
    if member is None:
        command = join_command(cluster, [namespace])
        return Answer(State.PENDING, f"no cluster of this name has joined; to add it: {command}")
    if not member.takes(namespace):
        how = "add it to the --namespaces of `ocm-async cluster add`"
        return Answer(State.PENDING, f"namespace {namespace} may not place on this cluster; {how}")
    if stored and stored.answer and is_current(stored, wanted):
        return Answer(stored.answer, stored.message)
    return None


def with_answers(source: Wrapper, answers: Mapping[str, Answer | None]) -> Wrapper:
    """An entry for an earlier generation stays until there is news, and counts for nothing."""
    generation, now = source.reportable_generation, timestamp()
    longest = min(LONGEST_MESSAGE, _ROOM_FOR_MESSAGES // max(1, len(answers)))
    entries = {entry.name: entry for entry in source.reports}
    for cluster, answer in answers.items():
        stored = entries.get(cluster)
        if answer:
            message = answer.message.encode()[:longest].decode(errors="ignore")
            same = stored and (stored.state, stored.message) == (answer.state, message)
            entries[cluster] = Report(
                name=cluster,
                state=answer.state.value,
                message=message,
                last_update_time=stored.last_update_time if stored and same else now,
                observed_generation=generation,
            )
        elif stored and stored.observed_generation == generation:
            del entries[cluster]
    return replace(source, reports=tuple(entries.values()))


def _rewritten(stored: Delivery, wanted: Delivery) -> Delivery:
    old = {"source": codec.encode(stored.source), "template": stored.template, "withdrawn": None}
    return replace(
        stored,
        source=wanted.source,
        withdrawn=wanted.withdrawn,
        digest=wanted.digest,
        generation=stored.generation + 1,  # as the server will have it, which a plan goes on from
        spec=_replacing(old, wanted.spec),
    )


def _replacing(old: Any, new: Any) -> Any:
    """The merge patch that puts `new` in the place of a value with the keys of `old`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: _replacing(old.get(key), it) for key, it in new.items()}
