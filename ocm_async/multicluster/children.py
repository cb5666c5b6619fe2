"""What a wrapper's child should be, and whose a same-named object is."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto

from pydantic import BaseModel, ValidationError

from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.apis.core import Secret
from ocm_async.apis.meta import OwnerReference
from ocm_async.apis.multicluster import GROUP, Child, Template, Wrapper
from ocm_async.multicluster.injected import keeping_injected, outdated
from ocm_async.multicluster.marks import (
    ADOPT_ANNOTATION,
    APPLIED_ANNOTATION,
    MANAGED_LABEL,
    OAM_LABEL,
)
from ocm_async.runtime import Occupied, merged


class Claim(Enum):
    OWNED = auto()
    ADOPTABLE = auto()  # Verrazzano made it, and left no owner reference
    ORPHANED = auto()  # we made it, for a wrapper that has gone
    UNMARKED = auto()  # someone made it by hand
    FOREIGN = auto()  # another controller has it


class Applied(BaseModel):
    """The cluster name under which a child was written, and the keys that its template set."""

    cluster: str = ""
    labels: list[str] = []
    annotations: list[str] = []


def applied_to(child: Child) -> Applied:
    try:
        return Applied.model_validate_json(child.annotations.get(APPLIED_ANNOTATION, "{}"))
    except ValidationError:
        return Applied()  # with no sound record, nothing counts as ours to remove


def claim_on(child: Child, wrapper: Wrapper) -> Claim:
    if owner := _controller_of(child):
        if owner.uid == wrapper.uid:
            return Claim.OWNED
        # A wrapper that was restored from a backup has a new UID.
        same = (owner.group, owner.kind, owner.name) == (GROUP, wrapper.resource.kind, wrapper.name)
        return Claim.ORPHANED if same else Claim.FOREIGN
    if OAM_LABEL in child.labels:
        return Claim.FOREIGN
    if APPLIED_ANNOTATION in child.annotations:
        return Claim.ORPHANED
    return Claim.ADOPTABLE if child.labels.get(MANAGED_LABEL) == "true" else Claim.UNMARKED


def desired_child(wrapper: Wrapper, cluster: str) -> Child:
    if wrapper.trimmed:
        raise ValueError(f"the template of {wrapper.key} has not been read")
    template = wrapper.template or Template()
    labels = {**template.labels, MANAGED_LABEL: "true"}
    # Ours are left out: a template that paused its child could never unpause it.
    annotations = {k: v for k, v in template.annotations.items() if not k.startswith(OUR_PREFIX)}
    applied = Applied(cluster=cluster, labels=sorted(labels), annotations=sorted(annotations))
    owner = OwnerReference(
        api_version=wrapper.resource.api_version,
        kind=wrapper.resource.kind,
        name=wrapper.name,
        uid=wrapper.uid,
        controller=True,
    )
    return replace(
        wrapper.bare_child(),
        labels=labels,
        annotations=annotations | {APPLIED_ANNOTATION: applied.model_dump_json()},
        owners=(owner,),
    )


def amend_child(wrapper: Wrapper, existing: Child, wanted: Child) -> Child:
    """Replace the payload whole, but keep the labels, annotations and owners that others set."""
    claim, described = claim_on(existing, wrapper), f"{existing.resource.kind} {existing.key}"
    if claim is Claim.FOREIGN:
        owner = _controller_of(existing)
        whose = f"{owner.kind} {owner.name}" if owner else f"an application (label {OAM_LABEL})"
        raise Occupied(f"{described} already exists and belongs to {whose}")
    if existing.deleting:
        raise Occupied(f"{described} is being deleted, and is waiting for its finalizers")
    wanted = keeping_injected(existing, wanted)
    consents = existing.annotations.get(ADOPT_ANNOTATION) == "true"
    if claim is Claim.UNMARKED and not (consents or _payload(existing) == _payload(wanted)):
        raise Occupied(
            f"{described} already exists with other content, and is left alone; delete it, or "
            f"annotate it with {ADOPT_ANNOTATION}=true to have it overwritten"
        )
    owners = existing.owners
    if claim is not Claim.OWNED:
        others = (each for each in owners if not each.controller and each.uid != wrapper.uid)
        owners = (*others, *wanted.owners)
    if isinstance(existing, Secret):
        wanted = replace(wanted, immutable=existing.immutable)  # its template has no such field
    applied = applied_to(existing)
    theirs = replace(
        existing,
        labels=_without(existing.labels, applied.labels),
        annotations=_without(
            existing.annotations, applied.annotations + outdated(existing, wanted)
        ),
        owners=owners,
    )
    return merged(theirs, wanted)


def _payload(child: Child) -> object:
    return child.data, child.type if isinstance(child, Secret) else child.binary_data


def _controller_of(child: Child) -> OwnerReference | None:
    return next((owner for owner in child.owners if owner.controller), None)


def _without(values: Mapping[str, str], keys: list[str]) -> Mapping[str, str]:
    return {key: value for key, value in values.items() if key not in keys}
