"""Find out whether a cluster serves a resource, and which version of it to use."""

from dataclasses import replace

from ocm_async.kube.client import Client
from ocm_async.kube.errors import ApiError, Forbidden, NotFound, Unavailable
from ocm_async.kube.resource import Resource

CRDS = Resource(
    "apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", False
)


def is_built_in(resource: Resource) -> bool:
    return "." not in resource.group or resource.group.endswith(".k8s.io")


async def discover(client: Client, resource: Resource, pinned: str | None) -> Resource | None:
    """The pinned version, else the storage version, else the preferred one; None if not served.

    The storage version needs no conversion webhook, so it is the cheapest and the most reliable.
    """
    if is_built_in(resource):
        return resource
    choice = pinned and resource.other_versions  # a group can hold kinds with only one version
    known = (pinned,) if choice else (resource.version, *resource.other_versions)
    try:
        group = await client.get(f"/apis/{resource.group}")
        # The server lists them in its order of preference.
        offered = [entry["version"] for entry in group["versions"] if entry["version"] in known]
        candidates = [replace(resource, version=version) for version in offered]
        served = [candidate for candidate in candidates if await _serves(client, candidate)]
    except ApiError as error:
        if error.status == 404:
            return None
        raise
    except (KeyError, TypeError):
        raise Unavailable(
            f"{client.server} does not describe {resource.group} as Kubernetes does"
        ) from None
    stored = await _storage_version(client, resource) if len(served) > 1 else None
    return min(served, key=lambda candidate: candidate.version != stored, default=None)


async def _serves(client: Client, resource: Resource) -> bool:
    listing = await client.get(resource.root)
    return any(entry["name"] == resource.plural for entry in listing["resources"])


async def _storage_version(client: Client, resource: Resource) -> str | None:
    try:
        definition = await client.get(CRDS.path("", str(resource)))
    except (Forbidden, NotFound):
        return None
    return next((each["name"] for each in definition["spec"]["versions"] if each["storage"]), None)
