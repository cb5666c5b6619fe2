"""Carry a cluster's add-on annotations to those of its add-ons that are installed by placement.

Each add-on records the keys that were copied to it, and only those are ever removed. Any other key
was set on the add-on itself, and belongs to whoever did that.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import orjson

from ocm_async.addons.hub.sources import (
    ADDONS,
    CLUSTERS,
    CMAS,
    UPSTREAM,
    addon_on_cluster,
    cma_of,
    instances_of,
)
from ocm_async.apis.addon import GROUP, LAST_SYNC, ManagedClusterAddOn
from ocm_async.apis.addon_v1alpha1 import INSTALL_NAMESPACE
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import ManagedCluster
from ocm_async.runtime import (
    Caches,
    Context,
    Controller,
    Edit,
    Watch,
    changes_in,
    may,
)


class LastSync(NamedTuple):
    """What was last copied from the cluster."""

    keys: list[str]
    digest: str


def addon_annotations(cluster: ManagedCluster) -> dict[str, str]:
    """No slash need follow the prefix, as upstream asks for none."""
    return {key: value for key, value in cluster.annotations.items() if key.startswith(GROUP)}


def sync_of(copied: Mapping[str, str]) -> LastSync:
    content = orjson.dumps(copied, option=orjson.OPT_SORT_KEYS)
    return LastSync(sorted(copied), hashlib.sha256(content).hexdigest()[:16])


def last_sync(addon: ManagedClusterAddOn) -> LastSync | None:
    """A damaged record counts as none, so it justifies no removal."""
    try:
        fields = orjson.loads(addon.annotations[LAST_SYNC])
    except (KeyError, ValueError):
        return None
    match fields:
        case {"keys": list(keys), "digest": str(digest)}:
            return LastSync(keys, digest)
    return None


def synced(addon: ManagedClusterAddOn, wanted: Mapping[str, str]) -> ManagedClusterAddOn:
    """The add-on as it should be, given its cluster's add-on annotations."""
    stored, current = last_sync(addon), sync_of(wanted)
    copied = stored.keys if stored else []
    annotations = {
        key: value
        for key, value in addon.annotations.items()
        # Removing the install namespace would reset a field of v1alpha1.
        if key != LAST_SYNC and (key not in copied or key == INSTALL_NAMESPACE)
    }
    # The server turns an empty install namespace into its default, so we would write it for ever.
    annotations |= {key: it for key, it in wanted.items() if it or key != INSTALL_NAMESPACE}
    if wanted:
        annotations[LAST_SYNC] = orjson.dumps(current._asdict()).decode()
    return addon if annotations == addon.annotations else replace(addon, annotations=annotations)


async def reconcile(ctx: Context) -> None:
    addon = ctx.cached(ADDONS).get(ctx.key)
    cma = ctx.cached(CMAS).get(Key("", ctx.key.name))
    cluster = ctx.cached(CLUSTERS).get(Key("", ctx.key.namespace))
    if addon is None or cma is None or not cma.by_placement:
        ctx.note("the add-on is not installed by placement")
    elif cluster is None:
        ctx.note("the add-on's namespace has no ManagedCluster")
    else:
        await _sync(addon, cluster, ctx)


async def _sync(addon: ManagedClusterAddOn, cluster: ManagedCluster, ctx: Context) -> None:
    wanted = addon_annotations(cluster)
    sync = partial(synced, wanted=wanted)
    if sync(addon) is addon:
        ctx.note("its annotations agree with the cluster's")
        return
    if last_sync(addon) == sync_of(wanted):
        # Someone edited the add-on. It may be upstream, with a change that we have yet to see.
        live = await ctx.read(ManagedCluster, cluster.key)
        if live is None or addon_annotations(live) != wanted:
            ctx.wait_for_watch("its ManagedCluster")
            return
    reason = f"follows the annotations of ManagedCluster {cluster.name}"
    await ctx.converge(Edit(ADDONS, addon, sync, reason))


def _follows_cluster(addon: ManagedClusterAddOn, caches: Caches) -> bool:
    cma = cma_of(addon, caches)
    return cma is not None and cma.by_placement


def _followers(cluster: ManagedCluster, caches: Caches) -> list[ManagedClusterAddOn]:
    addons = caches.cached(ADDONS).in_namespace(cluster.name).readable
    return [addon for addon in addons if _follows_cluster(addon, caches)]


def controller() -> Controller:
    return Controller(
        name="addon-annotations",
        primary=Watch(
            ADDONS,
            lambda addon, caches: [addon.key] if _follows_cluster(addon, caches) else [],
            changes_in(lambda addon: addon.annotations),
            changes_only=True,
        ),
        watches=[
            Watch(
                CLUSTERS,
                lambda cluster, caches: [addon.key for addon in _followers(cluster, caches)],
                changes_in(addon_annotations),
                changes_only=True,
            ),
            Watch(
                CMAS,
                lambda it, caches: instances_of(it, caches) if it.by_placement else [],
                changes_in(lambda cma: cma.by_placement),
            ),
        ],
        reconcile=reconcile,
        single_pass=True,
        subject=addon_on_cluster,
        warns_of=UPSTREAM,
        needs=[may(ADDONS, "patch")],
    )
