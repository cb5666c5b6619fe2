"""Join a managed cluster to a sandbox, with the objects that `ocm-async cluster add` makes."""

from ocm_async.multicluster.members import AGENT, namespace_of, objects_for
from ocm_async.sandbox.admin import Admin


async def join(admin: Admin, cluster: str, *namespaces: str) -> str:
    """Returns a token for its agent."""
    for body in objects_for(cluster, namespaces):
        await admin.create_from(body)
    return await admin.token_for(f"{namespace_of(cluster)}/{AGENT}")
