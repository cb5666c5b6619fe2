"""Keep a hub's webhook certificates valid: the signer, the CA bundle, then each serving one.

The order matters. No certificate is served before the bundle that vouches for it is stored.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, NoReturn

import anyio.to_thread

from ocm_async import clock
from ocm_async.apis.base.record import Key, Object, R
from ocm_async.apis.core import ConfigMap, Namespace, Secret, to_base64
from ocm_async.apis.operator import ClusterManager
from ocm_async.operator import routing
from ocm_async.operator.clustermanager import rotation
from ocm_async.operator.sources import (
    CA_BUNDLE,
    CA_BUNDLES,
    CERTIFICATE_SECRETS,
    CLUSTER_MANAGERS,
    RESYNC_PERIOD,
    SIGNER_SECRET,
    WEBHOOK_SERVICES,
)
from ocm_async.pki.signing import Pair
from ocm_async.runtime import (
    Absent,
    Conflict,
    Context,
    Controller,
    Failure,
    Present,
    Source,
    Update,
    Watch,
    may,
)

BUNDLE_KEY = "ca-bundle.crt"
_MANAGED: tuple[Source[Any], ...] = (*CERTIFICATE_SECRETS.values(), CA_BUNDLES)

Clock = Callable[[], datetime]


class NamespaceMissing(Failure):
    retry_after = 1.0


async def reconcile(now: Clock, recheck_period: float, ctx: Context) -> None:
    manager = ctx.cached(CLUSTER_MANAGERS).get(ctx.key)
    if manager is None:
        ctx.note("the ClusterManager is gone")
    elif manager.deleting:
        await _clean_up(manager, ctx)
    elif await _namespace_is_usable(routing.hub_namespace(manager), recheck_period, ctx):
        await _rotate(routing.hub_namespace(manager), now(), ctx)


async def _namespace_is_usable(name: str, recheck_period: float, ctx: Context) -> bool:
    if ctx.cached(CERTIFICATE_SECRETS[SIGNER_SECRET]).get(Key(name, SIGNER_SECRET)):
        return True
    namespace = await ctx.read(Namespace, Key("", name))
    if namespace is not None and not namespace.deleting:
        return True
    ctx.requeue_after(recheck_period)  # no watch of ours will see it appear
    if namespace is None:
        raise NamespaceMissing(f"namespace {name} does not exist; create it to get certificates")
    ctx.note(f"namespace {name} is being deleted")
    return False


async def _rotate(namespace: str, now: datetime, ctx: Context) -> None:
    signer = await _renew(
        Key(namespace, SIGNER_SECRET),
        partial(rotation.why_signer_is_due, now=now),
        partial(rotation.new_signer, now),
        ctx,
    )
    if signer is None or (bundle := await _publish(signer, namespace, now, ctx)) is None:
        return
    for name, service in WEBHOOK_SERVICES.items():
        host = f"{service}.{namespace}.svc"
        await _renew(
            Key(namespace, name),
            partial(rotation.why_serving_is_due, host=host, bundle=bundle, now=now),
            partial(rotation.new_serving, signer, host, now),
            ctx,
        )


async def _renew(
    key: Key,
    why_due: Callable[[Pair], str | None],
    issue: Callable[[], Pair],
    ctx: Context,
) -> Pair | None:
    """Return what the Secret now holds, or None if it could not be written."""
    source = CERTIFICATE_SECRETS[key.name]
    stored = ctx.cached(source).get(key)
    secret = stored or Secret(namespace=key.namespace, name=key.name)
    pair = _pair_in(secret)
    if (reason := await anyio.to_thread.run_sync(why_due, pair)) is None:
        ctx.note(f"{key.name} is not due")
        return pair
    pair = await anyio.to_thread.run_sync(issue)
    issued = {"tls.crt": to_base64(pair.certificates), "tls.key": to_base64(pair.key)}
    wanted = replace(secret, type="kubernetes.io/tls", data={**secret.data, **issued})
    return pair if await _write(source, stored, wanted, reason, ctx) else None


async def _publish(signer: Pair, namespace: str, now: datetime, ctx: Context) -> bytes | None:
    """Return the bundle as it is now stored, or None if it could not be written."""
    stored = ctx.cached(CA_BUNDLES).get(Key(namespace, CA_BUNDLE))
    configmap = stored or ConfigMap(namespace=namespace, name=CA_BUNDLE)
    earlier = configmap.data.get(BUNDLE_KEY, "").encode()
    found = (ctx.cached(CERTIFICATE_SECRETS[it]).get(Key(namespace, it)) for it in WEBHOOK_SERVICES)
    served = [_pair_in(secret) for secret in found if secret]
    bundle = await anyio.to_thread.run_sync(rotation.bundle_with, signer, earlier, now, served)
    wanted = replace(configmap, data={**configmap.data, BUNDLE_KEY: bundle.decode()})
    reason = "it lists the signer, then the earlier ones that have not expired"
    return bundle if await _write(CA_BUNDLES, stored, wanted, reason, ctx) else None


def _pair_in(secret: Secret) -> Pair:
    return Pair(secret.value("tls.crt") or b"", secret.value("tls.key") or b"")


async def _write(source: Source[R], stored: R | None, wanted: R, reason: str, ctx: Context) -> bool:
    """Only over the version that the decision rests on, so a signer made meanwhile survives."""
    if stored is None:
        outcome = await ctx.converge(Present(source, wanted, reason, _decide_again))
    else:
        outcome = await ctx.converge(Update(source, stored, wanted, reason))
    return outcome.error is None


def _decide_again(existing: Object, wanted: Object) -> NoReturn:
    raise Conflict(409, f"{existing.resource.kind} {existing.key} was created meanwhile")


async def _clean_up(manager: ClusterManager, ctx: Context) -> None:
    namespace = routing.hub_namespace(manager)
    removals = list(_removals(namespace, ctx))
    if not removals:
        ctx.note("the ClusterManager is being deleted, and its certificates are gone")
        return
    # Asked of the server: a signer cannot be brought back, and our watch may lag.
    for other in (await ctx.read_all(CLUSTER_MANAGERS)).complete():
        if not other.deleting and routing.hub_namespace(other) == namespace:
            ctx.note(f"ClusterManager {other.name} still uses the certificates in {namespace}")
            return
    await ctx.converge_in_order(removals)


def _removals(namespace: str, ctx: Context) -> Iterator[Absent[Any]]:
    for source in _MANAGED:
        existing = ctx.cached(source).get(Key(namespace, source.selection.name))
        if existing and not existing.deleting:
            yield Absent(source, existing, "the ClusterManager is being deleted")


def controller(recheck_period: float, now: Clock = clock.now) -> Controller:
    secrets = CERTIFICATE_SECRETS.values()
    return Controller(
        name="clustermanager-certificates",
        primary=Watch(CLUSTER_MANAGERS, when=routing.more_than_status),
        watches=[
            *(Watch(source, routing.cluster_manager_secret_keys) for source in secrets),
            Watch(CA_BUNDLES, routing.cluster_manager_configmap_keys),
        ],
        reconcile=partial(reconcile, now, recheck_period),
        needs=[
            *(may(source, "create", "patch", "delete") for source in _MANAGED),
            may(Namespace, "get"),
        ],
        resync_period=RESYNC_PERIOD,  # which is also what notices that time has passed
    )
