"""Have a server default and validate an object as if it were written, and store nothing."""

from typing import Literal

from ocm_async.kube import wire
from ocm_async.kube.client import Client
from ocm_async.kube.resource import Json
from ocm_async.kube.transport import Request


class DryRunClient(Client):
    async def try_out(self, method: Literal["POST", "PUT"], path: str, body: Json) -> Json:
        """As with kubectl, a misspelt field is refused, and not dropped."""
        parameters = {"dryRun": "All", "fieldValidation": "Strict"}
        return await self._json(Request(method, path, parameters, wire.dump(body)))
