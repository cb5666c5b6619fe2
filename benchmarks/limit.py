"""The API server's own limit: only the necessary writes, from a loop that reads nothing."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import orjson

from ocm_async.apis.addon import GROUP
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import timestamp
from ocm_async.controllers.addon.hub.token import READY, token_objects
from ocm_async.kube.resource import Json
from ocm_async.sandbox.admin import Admin

NAME = "limit"
_ADDON = "ManagedClusterAddOn"


class BareLoop:
    def __init__(self, hub: Admin, session: aiohttp.ClientSession) -> None:
        self._hub = hub
        self._session = session

    async def patch(self, kind: str, ref: str, patch: Json, subresource: str = "") -> None:
        path = await self._hub.path(kind, ref) + subresource
        await self._send("PATCH", path, patch, "application/merge-patch+json")

    async def give_tokens(self, ref: str) -> None:
        key = Key(*ref.split("/"))
        account, *_ = [
            await self._send("POST", each.resource.collection(key.namespace), codec.encode(each))
            for each in token_objects(key)
        ]
        condition = {
            "type": READY,
            "status": "True",
            "reason": READY,
            "message": f"ServiceAccount {ref}-agent (UID: {account['metadata']['uid']}) is ready",
            "lastTransitionTime": timestamp(),
        }
        status = {"status": {"conditions": [condition]}}
        await self.patch("ManagedClusterAddOn", ref, status, "/status")

    async def deploy(self, ref: str, template: Json, version: str, first: bool) -> None:
        """All that a template add-on needs before its agent can report."""
        cluster, addon = ref.split("/")
        work, spec = f"{cluster}/addon-{addon}-deploy-0", {"spec": template["agentSpec"]}
        if first:
            await self._create(_ADDON, ref, {"spec": {}})
            role = template["registration"][0]["kubeClient"]["hubPermissions"][0]["currentCluster"]
            binding = {"roleRef": {"kind": "ClusterRole", "name": role["clusterRoleName"]}}
            await self._create(
                "RoleBinding", ref, binding | {"subjects": [{"kind": "Group", "name": ref}]}
            )
        await self.patch(_ADDON, ref, _status(addon, version, done=False), "/status")
        await (self._create if first else self.patch)("ManifestWork", work, spec)

    async def complete(self, ref: str, version: str) -> None:
        await self.patch(_ADDON, ref, _status(ref.partition("/")[2], version, done=True), "/status")

    async def _create(self, kind: str, ref: str, fields: Json) -> None:
        resource, (namespace, name) = await self._hub.resource(kind), ref.split("/")
        typed = {"apiVersion": resource.api_version, "kind": kind, "metadata": {"name": name}}
        await self._send("POST", resource.collection(namespace), typed | fields)

    async def _send(
        self, method: str, path: str, body: Json, content_type: str = "application/json"
    ) -> Json:
        data, headers = orjson.dumps(body), {"Content-Type": content_type}
        async with self._session.request(method, path, data=data, headers=headers) as response:
            reply: Json = orjson.loads(await response.read())
        return reply


def _status(addon: str, version: str, done: bool) -> Json:
    """As many fields and conditions as a manager must store, with made-up texts."""
    desired = {"name": f"{addon}-{version}", "specHash": "0" * 64}
    reference = {"group": GROUP, "resource": "addontemplates", "desiredConfig": desired}
    reference |= {"lastAppliedConfig": desired} if done else {}
    types = ["Configured", "RegistrationApplied", "Progressing"]
    types += ["ManifestApplied", "Available"] if done else []
    fields = {"status": "True", "reason": "Done", "message": "", "lastTransitionTime": timestamp()}
    subject = {"user": addon, "groups": [addon, version]}
    return {
        "status": {
            "configReferences": [reference],
            "conditions": [fields | {"type": name} for name in types],
            "registrations": [{"type": "kubeClient", "kubeClient": {"subject": subject}}],
        }
    }


@asynccontextmanager
async def bare_loop(hub: Admin) -> AsyncIterator[BareLoop]:
    context = ssl.create_default_context(cafile=hub.plane.authority.file)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    async with aiohttp.ClientSession(
        hub.plane.url,
        connector=aiohttp.TCPConnector(ssl=context),
        headers={"Authorization": f"Bearer {hub.plane.token}"},
        raise_for_status=True,
    ) as session:
        yield BareLoop(hub, session)
