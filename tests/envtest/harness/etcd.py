"""Reach behind the API server, through etcd's JSON gateway."""

import base64
import ssl

import aiohttp

# The API server keeps these up to date for itself.
_ITS_OWN = ("/registry/leases/kube-system/", "/registry/masterleases/", "/registry/ranges/")


def _encode(text):
    return base64.b64encode(text.encode()).decode()


async def _call(plane, method, body):
    context = ssl.create_default_context(cafile=plane.authority.file)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(plane.certificate, plane.key)
    async with (
        aiohttp.ClientSession(raise_for_status=True) as session,
        session.post(f"{plane.etcd_url}/v3/kv/{method}", json=body, ssl=context) as response,
    ):
        return await response.json()


async def keys(plane):
    everything = {"key": _encode("/registry/"), "range_end": _encode("/registry0")}
    reply = await _call(plane, "range", everything | {"keys_only": True})
    return {base64.b64decode(entry["key"]).decode() for entry in reply["kvs"]}


async def reset(plane, baseline):
    """Remove all that was added since `baseline`, whatever its finalizers."""
    added = [key for key in await keys(plane) - baseline if not key.startswith(_ITS_OWN)]
    for start in range(0, len(added), 128):
        batch = [{"request_delete_range": {"key": _encode(key)}} for key in added[start:][:128]]
        await _call(plane, "txn", {"success": batch})


async def compact(plane):
    """Forget all history, as the API server makes etcd do every five minutes."""
    reply = await _call(plane, "range", {"key": _encode("/")})
    try:
        await _call(plane, "compaction", {"revision": reply["header"]["revision"]})
    except aiohttp.ClientResponseError as error:
        if error.status != 400:  # nothing has changed since the last compaction
            raise
