"""The work API of Open Cluster Management."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import SkipValidation

from ocm_async.apis.base.record import EMPTY, OUR_PREFIX, PAUSED, SharedMap, at, record
from ocm_async.apis.base.sharing import SHARED, share_text, sharing
from ocm_async.apis.meta import Conditions, HasConditions, Owners, find_condition
from ocm_async.apis.work_spec import (
    UNCORRECTED,
    ManifestId,
    Orphaning,
    ResourceId,
    canonical,
    fixed_part,
    health_rules,
    ignores_fields,
    manifest_digest,
    manifest_id,
    manifests_in,
    orphaning_in,
    resource_id,
    secret_values_in,
    secrets_in,
    spec_digest,
)
from ocm_async.kube.errors import ApiError
from ocm_async.kube.resource import Json, Resource
from ocm_async.memo import MIB, memoized

ADDON_NAME_LABEL = "open-cluster-management.io/addon-name"
# On a work in a hosting cluster's namespace: the cluster whose add-on it belongs to.
ADDON_NAMESPACE_LABEL = "open-cluster-management.io/addon-namespace"
CONFIG_HASHES = "open-cluster-management.io/config-spec-hash"
# On a workload's own metadata, and the name under which it is fed back: which version it is.
REVISION = f"{OUR_PREFIX}revision"
# On a work: when it got its configs, and how healthy its workloads were before.
EXPOSURE = f"{OUR_PREFIX}exposure"
# On a CMA, the rendering that people ask for. On a work, only ever CORRECTED.
RENDERING = f"{OUR_PREFIX}rendering"
CORRECTED, AS_OCM = "corrected", "ocm"

APPLIED, AVAILABLE = "Applied", "Available"

_WORKLOADS = ("Deployment", "DaemonSet", "StatefulSet", "Job", "Pod")
_WELL_KNOWN_VALUES = (
    *("ReadyReplicas", "Replicas", "NumberReady", "DesiredNumberScheduled"),
    *("JobComplete", "JobFailed", "PodPhase"),
)
# A work's status is written by its cluster, so what we keep of it is bounded.
_MOST_VALUES = 32
_LONGEST_VALUE = 128
_LONGEST_MESSAGE = 1024
_LONGEST_REFUSAL = 400
_WITHHELD = "the error may quote a Secret, so it is left out"

_share_ids, _share_orphaning = sharing(4 * MIB), sharing(MIB)
_share_workloads, _share_reports = sharing(4 * MIB), sharing(MIB)
# Workloads differ by cluster if their pods do, but nearly all that is reported of them is alike.
_share_value = sharing(MIB)


class Workload(NamedTuple):
    """A manifest with pods or health rules, what the work asks about it, and the answer."""

    id: ManifestId
    position: int  # in `manifestConfigs`, which has the template's order; -1 if it is not there
    replicas: int | None  # as its manifest says
    asks_revision: bool
    revision: str
    feedback: tuple[tuple[str, int | str], ...] | None  # the values that we read; None if silent
    ignores_fields: bool = False
    # Each of its health rules, with the status that its cluster gives: True, False, Error or "".
    rules: tuple[tuple[str, str], ...] = ()
    # Of a Job or Pod: its `fixed_part` as JSON, and its annotation UNCORRECTED.
    fixed: bytes = b""
    uncorrected: str = ""


class ManifestReports(NamedTuple):
    """What a cluster says of single manifests, by their unversioned IDs. Mostly it is nothing."""

    any_reported: bool = False
    # Where we guess wrongly how options must name an object: our guess, and the cluster's word.
    aliases: tuple[tuple[ResourceId, ResourceId], ...] = ()
    # These three are kept only while the work as a whole is not applied.
    applied: frozenset[ManifestId] = frozenset()
    missing: frozenset[ManifestId] = frozenset()  # not applied, and not on the cluster
    refusal: str = ""  # the first manifest that its agent refuses, with the error


@record
class ManifestWork(HasConditions):
    """Cached without its manifests, which can take 500 KiB for each cluster and add-on."""

    resource: ClassVar = Resource(
        "work.open-cluster-management.io", "v1", "manifestworks", "ManifestWork"
    )

    generation: int = at("metadata", "generation", default=0, write=False)
    # Only those that we read: `kubectl apply` repeats the manifests in another.
    annotations: SharedMap = at("metadata", "annotations", default=EMPTY)
    owners: Owners = at("metadata", "ownerReferences", default=())
    # Applied and Available, without their times, so that the whole fleet shares a few values.
    conditions: Annotated[Conditions, SHARED] = at("conditions", default=(), write=False)
    digest: bytes = at("digest", default=b"", write=False)
    manifests: SkipValidation[tuple[ManifestId, ...]] = at("manifests", default=(), write=False)
    workloads: SkipValidation[tuple[Workload, ...]] = at("workloads", default=(), write=False)
    orphaning: SkipValidation[Orphaning] = at("orphaning", default=Orphaning(), write=False)
    reports: SkipValidation[ManifestReports] = at("reports", default=ManifestReports(), write=False)
    # Set only on a record that is to be written, and by `WholeManifestWork`.
    spec: SkipValidation[Json | None] = at("spec", default=None, repr=False, compare=False)

    @classmethod
    def prepared(cls, body: Json) -> Json:
        spec, status = body.get("spec") or {}, body.get("status") or {}
        annotations = body["metadata"].get("annotations") or {}
        kept = {
            key: annotations[key]
            for key in (CONFIG_HASHES, EXPOSURE, RENDERING, PAUSED)
            if key in annotations
        }
        manifests = manifests_in(spec)
        ids = _share_ids(tuple(map(manifest_id, manifests)))
        conditions = {condition["type"]: condition for condition in _conditions(status)}
        failing = conditions.get(APPLIED, {}).get("status") == "False"
        # An error about an earlier generation may quote a Secret that is no longer there to hide.
        current = failing and (
            conditions[APPLIED].get("observedGeneration") == body["metadata"].get("generation")
        )
        refusal = refusal_in(body) if current else ""
        return {
            "metadata": body["metadata"] | {"annotations": kept},
            "conditions": list(conditions.values()),
            "digest": spec_digest((manifest_digest(canonical(it)) for it in manifests), spec),
            "manifests": ids,
            "workloads": _share_workloads(tuple(_workloads(ids, spec, status))),
            "orphaning": _share_orphaning(orphaning_in(spec)),
            "reports": _share_reports(_reports(ids, status, failing)._replace(refusal=refusal)),
        }

    @property
    def corrected(self) -> bool:
        return self.annotations.get(RENDERING) == CORRECTED

    @property
    def ready(self) -> bool:
        """Whether its agent has applied this very generation, and found all of its objects."""
        found = (find_condition(self.conditions, it) for it in (APPLIED, AVAILABLE))
        return all(
            it and it.status == "True" and it.observed_generation == self.generation for it in found
        )

    def has_applied(self, manifest: ManifestId) -> bool:
        """Whether it holds this object, and its agent has applied that under today's options."""
        if (status := self._applied_status()) == "True":
            return any(each.unversioned == manifest.unversioned for each in self.manifests)
        return bool(status) and manifest.unversioned in self.reports.applied

    @property
    def is_reported(self) -> bool:
        """Whether its agent has tried this very generation, well or badly."""
        return bool(self._applied_status())

    def lacks(self, manifest: ManifestId) -> bool:
        """Whether its agent has tried this manifest, and there is no such object."""
        return self.is_reported and manifest.unversioned in self.reports.missing

    def _applied_status(self) -> str:
        """Empty until its agent has reported on this very generation."""
        found = find_condition(self.conditions, APPLIED)
        return found.status if found and found.observed_generation == self.generation else ""

    def secret_values(self) -> Iterator[str]:
        return secret_values_in(self.spec)


@record
class WholeManifestWork(ManifestWork):
    """For a single read, as when a change is to be shown. Never for a watch."""

    @classmethod
    def prepared(cls, body: Json) -> Json:
        return ManifestWork.prepared(body) | {"spec": body.get("spec") or {}}


def refusal_in(body: Json, of_secrets: bool = False) -> str:
    """Name the first manifest that a work's agent has refused, with its error.

    The values of the work's Secrets are hidden. An error about a Secret itself can quote them in
    any encoding, so it is given only with `of_secrets`, for someone who may read the work anyway.
    """
    spec, status = body.get("spec") or {}, body.get("status") or {}
    for report in (status.get("resourceStatus") or {}).get("manifests") or ():
        said = {it.get("type"): it for it in report.get("conditions") or ()}.get(APPLIED, {})
        if said.get("status") != "False":
            continue
        meta = report.get("resourceMeta") or {}
        named = ManifestId("", *(meta.get(it) or "" for it in ("kind", "namespace", "name")))
        # The agent cannot name a manifest that it cannot decode, which may then be any of them.
        alike = [it for it in manifests_in(spec) if manifest_id(it).kind == named.kind]
        withheld = not of_secrets and any(secrets_in(alike or spec))
        title = named if named.kind else "a manifest"
        why = _WITHHELD if withheld else said.get("message")
        error = ApiError(0, f"{title} is not applied" + (f": {why}" if why else ""))
        error.conceal(secret_values_in(spec))
        return error.message[:_LONGEST_REFUSAL]
    return ""


def _conditions(status: Json) -> Iterator[Json]:
    by_type = {it.get("type"): it for it in status.get("conditions") or ()}
    for name in (APPLIED, AVAILABLE):
        if found := by_type.get(name):
            kept = {key: found.get(key) for key in ("type", "status", "observedGeneration")}
            if found.get("status") != "True":
                kept["message"] = (found.get("message") or "")[:_LONGEST_MESSAGE]
            yield kept


def _reports(ids: tuple[ManifestId, ...], status: Json, failing: bool) -> ManifestReports:
    aliases, applied, missing = {}, set(), set()
    manifests = _as_reported(ids)
    reports = (status.get("resourceStatus") or {}).get("manifests") or ()
    for report in reports:
        meta = report.get("resourceMeta") or {}
        reported = resource_id(meta)
        if (found := manifests.get(reported._replace(resource=meta.get("kind") or ""))) is None:
            continue
        manifest, guessed = found
        if reported != guessed and 0 < len(reported.resource) <= _LONGEST_VALUE:
            aliases[guessed] = reported
        if failing:
            said = {it.get("type"): it.get("status") for it in report.get("conditions") or ()}
            if said.get(APPLIED) == "True":
                applied.add(manifest)
            elif said.get(AVAILABLE) == "False" or not reported.resource:  # no such kind there
                missing.add(manifest)
    return ManifestReports(
        bool(reports), tuple(aliases.items()), frozenset(applied), frozenset(missing)
    )


@memoized(4 * MIB, lambda ids: 500 + 1200 * len(ids))
def _as_reported(ids: tuple[ManifestId, ...]) -> dict[ResourceId, tuple[ManifestId, ResourceId]]:
    """By kind in place of plural. The agent drops the namespace of a cluster-scoped object."""
    return {
        ResourceId(each.group, each.kind, namespace, each.name): (each.unversioned, each.resource)
        for each in ids
        for namespace in ("", each.namespace)
    }


def _workloads(ids: tuple[ManifestId, ...], spec: Json, status: Json) -> Iterator[Workload]:
    # As the agent reads them: the first entry that covers an object, and has rules, counts.
    asked: dict[ResourceId, tuple[int, Any]] = {}
    for position, config in enumerate(spec.get("manifestConfigs") or ()):
        if rules := config.get("feedbackRules"):
            asked.setdefault(resource_id(config.get("resourceIdentifier") or {}), (position, rules))
    patterns = [it for it in asked if it.is_pattern]
    configs = spec.get("manifestConfigs") or ()
    ruled = [it for it in configs if it.get("conditionRules")]
    updated = [it for it in configs if it.get("updateStrategy")]
    reports = {
        (
            meta.get("group") or "",
            meta.get("kind"),
            meta.get("namespace") or "",
            meta.get("name"),
        ): it
        for it in (status.get("resourceStatus") or {}).get("manifests") or ()
        if (meta := it.get("resourceMeta"))
    }
    for each, manifest in zip(ids, manifests_in(spec), strict=True):
        names = health_rules(ruled, each.resource) if ruled else ()
        if each.kind not in _WORKLOADS and not names:
            continue
        target, replicas = each.resource, _at(manifest, "spec", "replicas")
        covering = [asked[it] for it in (target, *filter(target.matches, patterns)) if it in asked]
        position, rules = min(covering, default=(-1, ()))
        report = reports.get((each.group, each.kind, each.namespace, each.name)) or {}
        values = (report.get("statusFeedback") or {}).get("values")
        yield Workload(
            each,
            position,
            replicas if type(replicas) is int else None,
            asks_revision=any(
                path.get("name") == REVISION for it in rules for path in it.get("jsonPaths") or ()
            ),
            revision=share_text(str(_at(manifest, "metadata", "annotations", REVISION) or "")),
            feedback=tuple(map(_share_value, _values(values)))[:_MOST_VALUES] if values else None,
            ignores_fields=ignores_fields(updated, target),
            rules=tuple((name, _rule_status(report, name)) for name in names),
            fixed=canonical(fixed) if (fixed := fixed_part(each, manifest)) else b"",
            uncorrected=str(_at(manifest, "metadata", "annotations", UNCORRECTED) or ""),
        )


def _rule_status(report: Json, name: str) -> str:
    """An expression that fails gives False too, which only the reason tells apart."""
    found: Json = next((it for it in report.get("conditions") or () if it.get("type") == name), {})
    if found and found.get("reason") != "ConditionRuleEvaluated":
        return "Error"
    return str(found["status"]) if found.get("status") in ("True", "False") else ""


def _values(values: list[Json]) -> Iterator[tuple[str, int | str]]:
    for entry in values:
        name = entry.get("name") or ""
        if name in _WELL_KNOWN_VALUES or name.startswith(OUR_PREFIX):
            number, text = (_at(entry, "fieldValue", it) for it in ("integer", "string"))
            if type(number) is int:
                yield name[:_LONGEST_VALUE], number
            elif isinstance(text, str):
                yield share_text(name[:_LONGEST_VALUE]), share_text(text[:_LONGEST_VALUE])


def _at(value: Any, *path: str) -> Any:
    """No schema vouches for the inside of a manifest."""
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value
