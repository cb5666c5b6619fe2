"""The API server's own limit: only the necessary writes, from a loop that reads nothing."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import orjson

from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Key
from ocm_async.apis.meta import timestamp
from ocm_async.controllers.addon.hub.token import READY, token_objects
from ocm_async.kube.resource import Json
from ocm_async.sandbox.admin import Admin

NAME = "limit"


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

    async def _send(
        self, method: str, path: str, body: Json, content_type: str = "application/json"
    ) -> Json:
        data, headers = orjson.dumps(body), {"Content-Type": content_type}
        async with self._session.request(method, path, data=data, headers=headers) as response:
            reply: Json = orjson.loads(await response.read())
        return reply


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
