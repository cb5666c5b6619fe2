"""Reach behind the API server, through etcd's JSON gateway."""

import base64
import shutil
import ssl
from contextlib import asynccontextmanager

import aiohttp

from ocm_async.sandbox.waiting import eventually

# The API server keeps these up to date for itself.
_ITS_OWN = ("/registry/leases/kube-system/", "/registry/masterleases/", "/registry/ranges/")


def _encode(text):
    return base64.b64encode(text.encode()).decode()


@asynccontextmanager
async def _gateway(plane):
    context = ssl.create_default_context(cafile=plane.authority.file)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(plane.certificate, plane.key)

    async def call(method, body):
        url = f"{plane.etcd_url}/v3/kv/{method}"
        async with session.post(url, json=body, ssl=context) as response:
            return await response.json()

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        yield call


async def _call(plane, method, body):
    async with _gateway(plane) as call:
        return await call(method, body)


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


async def revision(plane):
    return int((await _call(plane, "range", {"key": _encode("/")}))["header"]["revision"])


async def advance(plane, beyond):
    """Raise the revision with writes that the API server does not see."""
    async with _gateway(plane) as call:
        for _ in range(beyond + 1 - await revision(plane)):
            await call("put", {"key": _encode("/filler"), "value": ""})


async def snapshot(plane):
    """A copy of its data folder. Taken while nothing is written, it holds every write so far."""
    return shutil.copytree(plane.folder / "etcd", plane.folder / f"etcd-{await revision(plane)}")


async def restore(plane, saved):
    """Put etcd back, with no revision bump. The API server is left as it is."""
    plane.stop_etcd()
    shutil.rmtree(plane.folder / "etcd")
    shutil.copytree(saved, plane.folder / "etcd")
    await plane.start_etcd()

    async def answers():
        try:
            return await revision(plane)
        except aiohttp.ClientError:
            return False

    await eventually(answers, "etcd to start")


async def compact(plane):
    """Forget all history, as the API server makes etcd do every five minutes."""
    try:
        await _call(plane, "compaction", {"revision": await revision(plane)})
    except aiohttp.ClientResponseError as error:
        if error.status != 400:  # nothing has changed since the last compaction
            raise
