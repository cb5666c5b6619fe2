"""The spec of a ManifestWork as plain JSON: what is in it, and when two of them mean the same.

One digest serves both the works that a watch delivers and those that we render. It ignores the
order of manifests, nulls, and what the CRD fills in. So nothing needs to be stored on a work to
know that it is up to date, and an edit by hand shows. What a work orphans is compared apart from
the digest, since it can be changed alone, with no effect on any pod.
"""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import orjson

from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.kube.resource import Json

# On a Job or Pod that the corrected rendering has changed: the digest of its `fixed_part` before.
UNCORRECTED = f"{OUR_PREFIX}uncorrected"

_CONFIG_DEFAULTS = (("feedbackScrapeType", "Poll"),)
_MOST_REMEMBERED = 4096

# Removing nulls is the slow part, and a fleet repeats the same manifests.
_without_nulls: dict[bytes, bytes] = {}


class ManifestId(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}".replace(" /", " ", 1)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def unversioned(self) -> "ManifestId":
        """Equal for all manifests of one object, whichever API version they are written in."""
        return self._replace(api_version=f"{self.group}/")

    @property
    def resource(self) -> "ResourceId":
        """The plural is guessed, as Kubernetes' own libraries do without a server to ask."""
        kind = self.kind.lower()
        if kind.endswith("y"):
            plural = f"{kind[:-1]}ies"
        elif kind.endswith("s"):
            plural = kind if kind.endswith("endpoints") else f"{kind}es"
        else:
            plural = f"{kind}s"
        return ResourceId(self.group, plural, self.namespace, self.name)


class ResourceId(NamedTuple):
    """How a work's options and its status name an object."""

    group: str
    resource: str
    namespace: str
    name: str

    @property
    def is_pattern(self) -> bool:
        """In a namespace or a name, `*` stands for any text."""
        return "*" in self.namespace or "*" in self.name

    def matches(self, pattern: "ResourceId") -> bool:
        if not pattern.is_pattern:
            return self == pattern
        return self[:2] == pattern[:2] and all(map(fnmatchcase, self[2:], pattern[2:]))


class Orphaning(NamedTuple):
    """What a work leaves on its cluster when a manifest is dropped or the work is deleted.

    Its agent gives an object up only by applying it while the rule is there.
    """

    everything: bool = False
    rules: tuple[ResourceId, ...] = ()

    def plus(self, rules: Iterable[ResourceId], everything: bool = False) -> "Orphaning":
        if self.everything or everything:
            return Orphaning(everything=True)
        added = [rule for rule in dict.fromkeys(rules) if rule not in self.rules]
        return Orphaning(rules=(*self.rules, *added)) if added else self

    def covers(self, other: "Orphaning") -> bool:
        return self.everything or (not other.everything and set(other.rules) <= set(self.rules))

    def delete_option(self) -> Json | None:
        if self.everything:
            return {"propagationPolicy": "Orphan"}
        rules = {"orphaningRules": [rule._asdict() for rule in self.rules]}
        option = {"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": rules}
        return option if self.rules else None


def orphaning_in(spec: Json) -> Orphaning:
    """As the agent reads it: rules count only under their own policy."""
    option = spec.get("deleteOption") or {}
    policy = option.get("propagationPolicy")
    listed = option.get("selectivelyOrphans") if policy == "SelectivelyOrphan" else None
    rules = map(resource_id, (listed or {}).get("orphaningRules") or ())
    return Orphaning(everything=policy == "Orphan", rules=tuple(rules))


def manifest_id(manifest: Json) -> ManifestId:
    metadata = manifest.get("metadata") or {}
    names = (manifest.get("apiVersion"), manifest.get("kind"))
    place = (metadata.get("namespace"), metadata.get("name"))
    return ManifestId(*(it if isinstance(it, str) else "" for it in (*names, *place)))


def resource_id(fields: Json) -> ResourceId:
    return ResourceId(*(fields.get(name) or "" for name in ResourceId._fields))


def manifests_in(spec: Json) -> list[Json]:
    return (spec.get("workload") or {}).get("manifests") or []


def canonical(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def manifest_digest(text: bytes) -> bytes:
    """Of a manifest's `canonical` text."""
    digest = hashlib.sha256(text).digest()
    if b'":null' not in text:
        return digest
    if (found := _without_nulls.get(digest)) is None:
        if len(_without_nulls) >= _MOST_REMEMBERED:
            _without_nulls.clear()
        text = canonical(_pruned(orjson.loads(text), (None,)))
        found = _without_nulls[digest] = hashlib.sha256(text).digest()
    return found


def short_digest(value: Any) -> str:
    return manifest_digest(canonical(value)).hex()[:16]


def fixed_part(manifest: ManifestId, body: Json) -> Json | None:
    """Return the fields of a Job's or Pod's spec that Kubernetes lets nobody change."""
    spec = body.get("spec")
    if not isinstance(spec, dict):
        return None
    if (manifest.group, manifest.kind) == ("batch", "Job"):
        return {"template": spec.get("template")}
    return spec if (manifest.group, manifest.kind) == ("", "Pod") else None


def spec_digest(manifest_digests: Iterable[bytes], spec: Json) -> bytes:
    """Only the options are taken from `spec`, so that a manifest need not be hashed twice."""
    parts = [*sorted(manifest_digests), canonical(options_in(spec))]
    return hashlib.sha256(b"".join(parts)).digest()[:16]


def options_in(spec: Json) -> Json:
    """All but the manifests and the `Orphaning`, without what is empty or the CRD's default."""
    options = {key: value for key, value in spec.items() if key != "workload"}
    options["deleteOption"] = (spec.get("deleteOption") or {}).get("ttlSecondsAfterFinished")
    options["manifestConfigs"] = [
        {key: value for key, value in config.items() if (key, value) not in _CONFIG_DEFAULTS}
        for config in spec.get("manifestConfigs") or ()
    ]
    pruned: Json = _pruned(options, (None, "", []))
    return pruned


def secrets_in(value: Any) -> Iterator[Json]:
    """At any depth, since a manifest can wrap another."""
    if isinstance(value, dict) and value.get("kind") == "Secret":
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from secrets_in(item)


def secret_values_in(value: Any) -> Iterator[str]:
    """Yield the values of all Secrets in it, as written and decoded."""
    for secret in secrets_in(value):
        for payload in (secret.get("data"), secret.get("stringData")):
            for text in payload.values() if isinstance(payload, dict) else [payload or ""]:
                yield str(text)
                with suppress(ValueError):
                    yield base64.b64decode(str(text), validate=True).decode()


def agent_option(configs: Iterable[Json], target: ResourceId, field: str) -> Any:
    """Return a field of `manifestConfigs` for one object, as the work agent finds it.

    The first entry that covers the object and has the field counts. This follows
    FindManifestConfiguration in OCM's pkg/work/helper/helpers.go.
    """
    having = (it for it in configs if it.get(field))
    covering = (
        it for it in having if target.matches(resource_id(it.get("resourceIdentifier") or {}))
    )
    return next((it[field] for it in covering), None)


def ignores_fields(configs: Iterable[Json], target: ResourceId) -> bool:
    strategy = agent_option(configs, target, "updateStrategy") or {}
    return bool((strategy.get("serverSideApply") or {}).get("ignoreFields"))


def health_rules(configs: Iterable[Json], target: ResourceId) -> tuple[str, ...]:
    """Return which of the conditions Ready and Degraded the object's conditionRules define."""
    names = {
        rule.get("condition") for rule in agent_option(configs, target, "conditionRules") or ()
    }
    return tuple(name for name in ("Ready", "Degraded") if name in names)


def _pruned(value: Any, empty: tuple[object, ...]) -> Any:
    if isinstance(value, dict):
        return {key: _pruned(item, empty) for key, item in value.items() if item not in empty}
    return [_pruned(item, empty) for item in value] if isinstance(value, list) else value
