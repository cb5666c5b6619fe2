"""Which of an add-on's objects its works must leave on the cluster. It is pure.

These rules only prevent deletions and restart no pod. So, unlike the rest of a rendering, they go
beyond OCM's manager, and reach a cluster without waiting for its rollout.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ocm_async.apis.work import ManifestWork
from ocm_async.apis.work_spec import ManifestId, Orphaning, ResourceId
from ocm_async.kube.resource import Json

Plurals = Mapping[tuple[str, str], str]  # by group and kind

_CLAIM = "PersistentVolumeClaim"


def is_namespace(manifest: ManifestId) -> bool:
    return (manifest.group, manifest.kind) == ("", "Namespace")


def plurals_in(manifests: Iterable[Json]) -> Plurals:
    """Those that the CustomResourceDefinitions among these manifests declare."""
    plurals = {}
    for manifest in manifests:
        match manifest:
            case {
                "kind": "CustomResourceDefinition",
                "spec": {"group": str(group), "names": {"kind": str(kind), "plural": str(plural)}},
            }:
                plurals[group, kind] = plural
    return plurals


def rendered_orphaning(
    marked: Sequence[ManifestId],
    named_by_config: Iterable[ManifestId],
    of_template: Orphaning,
    namespace: str,
    plurals: Plurals,
) -> Orphaning:
    """`marked` have the annotation deletion-orphan, and a config moves objects to `namespace`.

    OCM's own rules come first, so that a work which needs no others is the same as OCM's.
    """
    rules = [rule for manifest in marked for rule in _likely_rules(manifest, plurals)]
    rules += [manifest.resource for manifest in named_by_config]
    rules += of_template.rules
    rules += [
        it._replace(namespace=namespace) for it in of_template.rules if namespace and it.namespace
    ]
    upstreams = Orphaning(rules=tuple(manifest.resource for manifest in marked))
    return upstreams.plus(rules, of_template.everything)


def with_aliases(orphaning: Orphaning, works: Iterable[ManifestWork]) -> Orphaning:
    """Only the cluster knows the plural and scope of a kind that the template does not define."""
    aliases = (alias for work in works for alias in work.reports.aliases)
    return orphaning.plus(real for guessed, real in aliases if guessed in orphaning.rules)


def holds_data(manifest: ManifestId) -> bool:
    return is_namespace(manifest) or manifest.kind == _CLAIM


def to_be_left(work: ManifestWork, wanted: Sequence[ManifestId]) -> list[ManifestId]:
    """The manifests that are no longer `wanted`, and whose objects must stay all the same.

    An update never deletes a Namespace, nor a claim only because the agent changes namespace.
    """
    staying = {manifest.unversioned for manifest in wanted}
    claims = {it.name for it in wanted if it.kind == _CLAIM}
    return [
        manifest
        for manifest in work.manifests
        if manifest.unversioned not in staying
        if is_namespace(manifest)
        or (manifest.kind == _CLAIM and manifest.name in claims)
        or work.orphaning.covers(Orphaning(rules=(manifest.resource,)))
    ]


def _likely_rules(manifest: ManifestId, plurals: Plurals) -> Iterator[ResourceId]:
    """For the kinds whose plural OCM guesses wrongly, such as `gatewaies`."""
    kind = manifest.kind.lower()
    if declared := plurals.get((manifest.group, manifest.kind)):
        yield manifest.resource._replace(resource=declared)
    elif kind.endswith(("ay", "ey", "oy", "uy")):
        yield manifest.resource._replace(resource=f"{kind}s")
    elif kind.endswith(("x", "z", "ch", "sh")):
        yield manifest.resource._replace(resource=f"{kind}es")
    elif kind.endswith("s") and not kind.endswith(("ss", "us")):
        yield manifest.resource._replace(resource=kind)
