"""Give a managed cluster its access to an admin cluster, and take that away again."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ocm_async.apis.base.record import Key
from ocm_async.apis.core import LEASES, Namespace, ServiceAccount, to_base64
from ocm_async.apis.rbac import Role, RoleBinding
from ocm_async.kube.connection import Connection
from ocm_async.kube.errors import AlreadyExists, ConfigError, NotFound
from ocm_async.kube.resource import Json
from ocm_async.multicluster.members import (
    AGENT,
    NAME_ANNOTATION,
    Member,
    member_in,
    namespace_of,
    objects_for,
)
from ocm_async.runtime import Cluster

_RESOURCES = {
    resource.kind: resource
    for resource in (
        LEASES,
        *(kind.resource for kind in (Namespace, ServiceAccount, Role, RoleBinding)),
    )
}


async def join(admin: Cluster, cluster: str, allowed: Collection[str]) -> Member | None:
    """It can be repeated, and then mends what is missing. Returns the cluster as it was before."""
    existing = await admin.read(Namespace, Key("", namespace_of(cluster)))
    if existing and existing.deleting:
        raise ConfigError(f"namespace {existing.name} is being deleted; try again once it is gone")
    if existing and existing.annotations.get(NAME_ANNOTATION) != cluster:
        # Whoever made it may have rights there, and would read this cluster's Secrets.
        raise ConfigError(
            f"namespace {existing.name} exists, but was not made for cluster {cluster}; delete it"
        )
    for body in objects_for(cluster, allowed):
        resource, metadata = _RESOURCES[body["kind"]], body["metadata"]
        namespace = metadata.get("namespace", "")
        try:
            await admin.client.post(resource.collection(namespace), body)
        except AlreadyExists:
            if existing is None:
                raise
            await admin.client.patch(resource.path(namespace, metadata["name"]), body)
    return member_in(existing)


async def leave(admin: Cluster, cluster: str) -> bool:
    """Returns whether it had a namespace. One that has lost its other marks still gives access."""
    namespace = await admin.read(Namespace, Key("", namespace_of(cluster)))
    if namespace is None or namespace.annotations.get(NAME_ANNOTATION) != cluster:
        return False
    for kind in (RoleBinding, ServiceAccount):  # first, since a namespace can get stuck
        with suppress(NotFound):
            await admin.client.delete(kind.resource.path(namespace.name, AGENT))
    if not namespace.deleting:
        await admin.client.delete(Namespace.resource.path(*namespace.key))
    return True


async def issue_credential(
    admin: Cluster, route: Connection, cluster: str, seconds: float
) -> Connection:
    """The way to the server that `route` takes, with the cluster's account in place of ours."""
    token = await admin.request_token(Key(namespace_of(cluster), AGENT), seconds)
    public = Connection(server=route.server, verify=route.verify, server_name=route.server_name)
    authority = route.authority
    certificates = authority.read_bytes() if isinstance(authority, Path) else authority
    return replace(public, authority=certificates, token=token.encode())


def as_kubeconfig(credential: Connection, cluster: str) -> Json:
    assert isinstance(credential.token, bytes)
    assert not isinstance(credential.authority, Path)
    server = {
        "server": credential.server,
        "certificate-authority-data": to_base64(credential.authority or b""),
        "tls-server-name": credential.server_name,
        "insecure-skip-tls-verify": not credential.verify,
    }
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "admin",
        "contexts": [{"name": "admin", "context": {"cluster": "admin", "user": cluster}}],
        "clusters": [{"name": "admin", "cluster": {k: it for k, it in server.items() if it}}],
        "users": [{"name": cluster, "user": {"token": credential.token.decode()}}],
    }
