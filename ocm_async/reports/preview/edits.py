"""What the hub would store if a file were applied. The server works that out in a dry run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ocm_async import clock
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_template import AddOnDeploymentConfig, AddOnTemplate
from ocm_async.apis.base.record import Key, Object
from ocm_async.apis.cluster import Placement
from ocm_async.apis.multicluster import MultiClusterConfigMap, MultiClusterSecret
from ocm_async.apis.work_spec import secrets_in
from ocm_async.kube import wire
from ocm_async.kube.client import Client
from ocm_async.kube.errors import ApiError, ConfigError, Conflict, Failure, Forbidden, NotFound
from ocm_async.kube.resource import Json
from ocm_async.reports.preview.files import Document
from ocm_async.runtime.cache.cluster import readable

_KINDS: dict[str, type[Object]] = {
    kind.resource.kind: kind
    for kind in (
        *(ClusterManagementAddOn, ManagedClusterAddOn, AddOnTemplate, AddOnDeploymentConfig),
        *(MultiClusterConfigMap, MultiClusterSecret, Placement),
    )
}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SERVERS = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
_ATTEMPTS = 5


class Edit(NamedTuple):
    document: Document
    before: Any  # a record, or None if it is new
    after: Any
    differs: bool

    @property
    def action(self) -> str:
        return "create" if self.before is None else "update" if self.differs else "keep"


@dataclass
class Edits:
    previewed: list[Edit] = field(default_factory=list)
    placements: list[Document] = field(default_factory=list)  # that are new or changed
    others: list[Document] = field(default_factory=list)


async def try_out(client: Client, documents: Sequence[Document]) -> Edits:
    edits, seen = Edits(), dict[tuple[type, Key], str]()
    namespaces = {it.body["metadata"]["name"] for it in documents if it.body["kind"] == "Namespace"}
    for document in documents:
        kind = _KINDS.get(document.body["kind"])
        # Other projects have kinds of these names too, but a group that is nearly ours is a slip.
        group = document.body["apiVersion"].rpartition("/")[0]
        if kind is None or (kind is Placement and group != kind.resource.group):
            edits.others.append(document)
            continue
        try:
            edit = await _edit(client, kind, document, namespaces)
        except Failure as error:
            if isinstance(error, ApiError):
                error.conceal(_secrets(document.body))
            advice = "; a preview needs that right for its dry run" * isinstance(error, Forbidden)
            raise ConfigError(f"{document.where}: {document.title}: {error}{advice}") from None
        if (first := seen.get((kind, edit.after.key))) is not None:
            raise ConfigError(f"{document.where}: {document.title} is also at {first}")
        seen[kind, edit.after.key] = document.where
        if kind is not Placement:
            edits.previewed.append(edit)
        elif edit.differs:
            edits.placements.append(document)
    return edits


async def _edit(
    client: Client, kind: type[Object], document: Document, new_namespaces: set[str]
) -> Edit:
    group, _, version = document.body["apiVersion"].rpartition("/")
    versions = (kind.resource.version, *kind.resource.other_versions)
    if group != kind.resource.group or version not in versions:
        known = " or ".join(f"{kind.resource.group}/{it}" for it in versions)
        raise ConfigError(f"its apiVersion must be {known}")
    resource, wanted = replace(kind.resource, version=version), _as_written(document.body)
    namespace = wanted["metadata"].get("namespace") if resource.namespaced else ""
    if resource.namespaced and not namespace:
        raise ConfigError("it has no metadata.namespace")
    wanted["metadata"]["namespace"] = namespace
    path = resource.path(namespace, wanted["metadata"]["name"])
    try:
        live = await client.get(path)
    except NotFound:
        place = {"namespace": namespace, "name": wanted["metadata"]["name"]}
        if namespace in new_namespaces:  # it may not exist yet, so another stands in
            wanted["metadata"] |= {
                "namespace": "default",
                "name": f"preview-{clock.random_hex(32)}",
            }
        collection = resource.collection(wanted["metadata"]["namespace"])
        made = await client.try_out("POST", collection, _applied({}, wanted))
        made["metadata"] |= place
        return Edit(document, None, readable(kind, made), differs=True)
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            made = await client.try_out("PUT", path, _applied(live, wanted))
            break
        except Conflict:  # its status changes all through a rollout
            if not attempts_left:
                raise
            live = await client.get(path)
    before, after = readable(kind, live), readable(kind, made)
    differs = made.get("spec") != live.get("spec") or (kind is not Placement and before != after)
    return Edit(document, before, after, differs)


def _as_written(body: Json) -> Json:
    """Without what a copy from `kubectl get` brings along, or any other server's identity."""
    metadata = {key: it for key, it in body["metadata"].items() if key not in _SERVERS}
    return {key: it for key, it in body.items() if key != "status"} | {"metadata": metadata}


def _applied(live: Json, wanted: Json) -> Json:
    """As by `kubectl apply`. Where that has left no record, the file's spec replaces the hub's."""
    last = wire.load(
        live.get("metadata", {}).get("annotations", {}).get(_LAST_APPLIED, "").encode()
    )
    recorded = isinstance(last, dict) and isinstance(last.get("metadata"), dict)
    earlier = _as_written(last) if recorded else {"spec": live.get("spec")}
    return _merged(live, earlier, wanted)


def _merged(live: Json, earlier: Json, wanted: Json) -> Json:
    result = {key: it for key, it in live.items() if key not in earlier or key in wanted}
    for key in earlier.keys() - wanted.keys():
        if key in ("labels", "annotations") and isinstance(earlier[key], dict) and key in live:
            result[key] = _merged(live[key], earlier[key], {})
    for key, value in wanted.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = _merged(_map(live.get(key)), _map(earlier.get(key)), value)
        else:
            result[key] = value
    return result


def _map(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _secrets(body: Json) -> list[str]:
    """A server quotes the values that it refuses."""
    spec = body.get("spec")
    holders: list[Any] = list(secrets_in(spec))
    if body["kind"] == MultiClusterSecret.resource.kind and isinstance(spec, dict):
        holders.append(spec.get("template"))
    payloads = (
        it.get(name) for it in holders if isinstance(it, dict) for name in ("data", "stringData")
    )
    return [
        str(value)
        for payload in filter(None, payloads)
        for value in (payload.values() if isinstance(payload, dict) else [payload])
    ]
