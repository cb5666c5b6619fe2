"""An administrator's hands on a sandbox cluster. It works on plain JSON, not on our records.

An object is named by its kind and by "name" or "namespace/name".
"""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from ocm_async.kube.client import Client
from ocm_async.kube.errors import AlreadyExists, ApiError, NotFound
from ocm_async.kube.resource import Json, Resource, Selection
from ocm_async.runtime.settings import DEFAULT_NAMESPACE
from ocm_async.sandbox.control_plane import ControlPlane, control_plane
from ocm_async.sandbox.waiting import eventually


class Admin:
    def __init__(self, plane: ControlPlane, client: Client) -> None:
        self.plane = plane
        self.client = client
        self._resources: dict[str, Resource] = {}

    async def resource(self, kind: str) -> Resource:
        if kind not in self._resources:
            await eventually(lambda: self._discover(kind), f"the server to serve {kind}")
        return self._resources[kind]

    async def create(
        self, kind: str, ref: str, *, metadata: Json | None = None, **fields: Any
    ) -> Json:
        """`labels` and `annotations` go into the metadata, and `status` is written afterwards."""
        namespace, _, name = ref.rpartition("/")
        lifted: Json = {key: fields.pop(key) for key in ("labels", "annotations") if key in fields}
        status = fields.pop("status", None)
        metadata = {"name": name, "namespace": namespace, **lifted, **(metadata or {})}
        created = await self.create_from({"kind": kind, "metadata": metadata, **fields})
        return await self.patch_status(kind, ref, status) if status else created

    async def create_from(self, body: Json) -> Json:
        resource = await self.resource(body["kind"])
        path = resource.collection(body["metadata"].get("namespace", ""))
        return await self.client.post(path, {"apiVersion": resource.api_version} | body)

    async def ensure_namespace(self, name: str) -> None:
        with suppress(AlreadyExists):
            await self.create("Namespace", name)

    async def get(self, kind: str, ref: str) -> Json | None:
        with suppress(NotFound):
            return await self.client.get(await self.path(kind, ref))
        return None

    async def all(self, kind: str, namespace: str = "", labels: Json | None = None) -> list[Json]:
        selection = Selection(namespace, labels=tuple((labels or {}).items()))
        return (
            await self.client.list_page(await self.resource(kind), selection, paged=False)
        ).items

    async def patch(self, kind: str, ref: str, patch: Json) -> Json:
        return await self.client.patch(await self.path(kind, ref), patch)

    async def patch_status(self, kind: str, ref: str, status: Json) -> Json:
        return await self.client.patch(f"{await self.path(kind, ref)}/status", {"status": status})

    async def annotate(self, kind: str, ref: str, annotations: Json) -> Json:
        return await self.patch(kind, ref, {"metadata": {"annotations": annotations}})

    async def label(self, kind: str, ref: str, labels: Json) -> Json:
        return await self.patch(kind, ref, {"metadata": {"labels": labels}})

    async def delete(self, kind: str, ref: str, **options: Any) -> None:
        await self.client.delete(await self.path(kind, ref), options)

    async def until(self, kind: str, ref: str, holds: Callable[[Json], object] = bool) -> Json:
        """Wait until the object exists and `holds` for it. A missing field counts as "not yet"."""
        last: Json | None = None

        async def probe() -> Json | None:
            nonlocal last
            last = await self.get(kind, ref)
            with suppress(LookupError):
                return last if last and holds(last) else None
            return None

        found: Json = await eventually(probe, lambda: f"{kind} {ref}, last seen as {last}")
        return found

    async def until_gone(self, kind: str, ref: str) -> None:
        async def gone() -> bool:
            return await self.get(kind, ref) is None

        await eventually(gone, f"{kind} {ref} to go")

    async def install(self, definitions: Iterable[Json]) -> None:
        """Create CRDs, and wait until their kinds can be listed."""
        created = [await self.create_from(definition) for definition in definitions]
        for definition in created:
            await self.all(definition["spec"]["names"]["kind"])

    async def token_for(self, account: str) -> str:
        path = f"{await self.path('ServiceAccount', account)}/token"
        return str((await self.client.post(path, {"spec": {}}))["status"]["token"])

    async def path(self, kind: str, ref: str) -> str:
        namespace, _, name = ref.rpartition("/")
        return (await self.resource(kind)).path(namespace, name)

    async def _discover(self, kind: str) -> bool:
        groups = (await self.client.get("/apis"))["groups"]
        served = [
            ("", "v1"),
            *((it["name"], v["version"]) for it in groups for v in it["versions"]),
        ]
        for group, version in served:
            base = Resource(group, version, "", "")
            with suppress(ApiError):  # a new group is announced a moment before it is served
                for entry in (await self.client.get(base.root))["resources"]:
                    if "/" not in entry["name"]:
                        found = replace(
                            base,
                            plural=entry["name"],
                            kind=entry["kind"],
                            namespaced=entry["namespaced"],
                        )
                        self._resources.setdefault(found.kind, found)
        return kind in self._resources


@asynccontextmanager
async def sandbox_cluster(definitions: Iterable[Json]) -> AsyncIterator[Admin]:
    """A new control plane with these CRDs and the operator's default namespace."""
    async with control_plane() as plane, Client(plane.connection) as client:
        admin = Admin(plane, client)
        await admin.install(definitions)
        await admin.create("Namespace", DEFAULT_NAMESPACE)
        yield admin


def condition(body: Json, condition_type: str) -> Json:
    """The condition of that type, or an empty dict."""
    conditions = body.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == condition_type), {})
