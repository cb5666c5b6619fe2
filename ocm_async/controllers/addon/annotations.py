"""Carry a cluster's add-on annotations to those of its add-ons that are installed by placement.

Upstream mirrors them, removals included, but only at the moment when it sees the cluster change.
We look at start-up and on every event, where mirroring would wipe what users set on the add-on. So
we always add and overwrite, and remove only when the cluster is known to have changed.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import anyio
import orjson

from ocm_async.apis.addon import GROUP, ManagedClusterAddOn
from ocm_async.apis.cluster import ManagedCluster
from ocm_async.apis.record import OUR_PREFIX, Key
from ocm_async.controllers.addon.sources import (
    ADDONS,
    CLUSTERS,
    DEFINITIONS,
    changes_in,
    definition_of,
    instances_of,
    wait_for_watch,
)
from ocm_async.runtime.background import Background
from ocm_async.runtime.context import Context
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.intents import Result, Update
from ocm_async.runtime.rights import may
from ocm_async.runtime.watches import Caches, Watch

RECORD = f"{OUR_PREFIX}synced-annotations"
# How v1beta1 shows v1alpha1's spec.installNamespace. Removing it would reset that field.
INSTALL_NAMESPACE = f"{GROUP}/v1alpha1-install-namespace"
# Overrides that users set on the add-on itself.
VALUES = f"{GROUP}/values"


class Record(NamedTuple):
    """What was last copied from the cluster."""

    keys: list[str]
    digest: str


def addon_annotations(cluster: ManagedCluster) -> dict[str, str]:
    """No slash need follow the prefix, as upstream asks for none."""
    return {key: value for key, value in cluster.annotations.items() if key.startswith(GROUP)}


def record_of(copied: Mapping[str, str]) -> Record:
    content = orjson.dumps(copied, option=orjson.OPT_SORT_KEYS)
    return Record(sorted(copied), hashlib.sha256(content).hexdigest()[:16])


def stored_record(addon: ManagedClusterAddOn) -> Record | None:
    """A damaged record counts as none, so it justifies no removal."""
    try:
        fields = orjson.loads(addon.annotations[RECORD])
    except (KeyError, ValueError):
        return None
    match fields:
        case {"keys": list(keys), "digest": str(digest)}:
            return Record(keys, digest)
    return None


def synced(
    addon: ManagedClusterAddOn, wanted: Mapping[str, str], version: str, saw_change: bool = False
) -> ManagedClusterAddOn:
    """The add-on as it should be, given its cluster's add-on annotations and the API version."""
    stored, current = stored_record(addon), record_of(wanted)
    annotations = {key: value for key, value in addon.annotations.items() if key != RECORD}
    cluster_changed = saw_change if stored is None else stored.digest != current.digest
    if cluster_changed:
        copied_values = stored is not None and VALUES in stored.keys
        spared = {INSTALL_NAMESPACE} if copied_values else {INSTALL_NAMESPACE, VALUES}
        annotations = {
            key: value
            for key, value in annotations.items()
            if key in spared or not key.startswith(GROUP)
        }
    annotations |= {key: value for key, value in wanted.items() if key != INSTALL_NAMESPACE}
    if wanted:
        annotations[RECORD] = orjson.dumps(current._asdict()).decode()
    install_namespace = addon.install_namespace
    # The server turns an empty one into its default, so we would write it for ever.
    if chosen := wanted.get(INSTALL_NAMESPACE):
        if version == "v1alpha1":
            install_namespace = chosen
        else:
            annotations[INSTALL_NAMESPACE] = chosen
    if (annotations, install_namespace) == (addon.annotations, addon.install_namespace):
        return addon
    return replace(addon, annotations=annotations, install_namespace=install_namespace)


class AnnotationSync:
    def __init__(self) -> None:
        # Add-ons without a record whose cluster we saw change, each with its UID.
        self._behind: dict[Key, str] = {}

    async def reconcile(self, ctx: Context) -> None:
        addon = ctx.cached(ADDONS).get(ctx.key)
        definition = ctx.cached(DEFINITIONS).get(Key("", ctx.key.name))
        cluster = ctx.cached(CLUSTERS).get(Key("", ctx.key.namespace))
        if addon is None or definition is None or not definition.by_placement:
            ctx.note("the add-on is not installed by placement")
        elif cluster is None:
            ctx.note("the add-on's namespace has no ManagedCluster")
        elif not await self._sync(addon, cluster, ctx):
            return
        self._behind.pop(ctx.key, None)

    async def _sync(
        self, addon: ManagedClusterAddOn, cluster: ManagedCluster, ctx: Context
    ) -> bool:
        """Return whether the add-on is now in step."""
        wanted = addon_annotations(cluster)
        version = ctx.resource(ManagedClusterAddOn).version
        after = synced(addon, wanted, version, self._behind.get(ctx.key) == addon.uid)
        if after is addon:
            ctx.note("its annotations agree with the cluster's")
            return True
        if stored_record(addon) == record_of(wanted):
            # Someone edited the add-on. It may be upstream, with a change that we have yet to see.
            live = await ctx.read(ManagedCluster, cluster.key)
            if live is None or addon_annotations(live) != wanted:
                wait_for_watch(ctx, "its ManagedCluster")
                return False
        reason = f"follows the annotations of ManagedCluster {cluster.name}"
        return (await ctx.converge(Update(ADDONS, addon, after, reason))).result is Result.APPLIED

    async def witness_changes(self, background: Background) -> None:
        """Lasts for one term: by the next, another leader may have dealt with what we saw."""

        def on_change(old: Any, new: Any) -> None:
            both = isinstance(old, ManagedCluster) and isinstance(new, ManagedCluster)
            if both and addon_annotations(old) != addon_annotations(new):
                for addon in _followers(new, background.cluster):
                    if stored_record(addon) is None:
                        self._behind[addon.key] = addon.uid

        self._behind.clear()
        with background.cluster.watching(CLUSTERS) as clusters, clusters.listening(on_change):
            background.started()
            await anyio.sleep_forever()


def _follows_cluster(addon: ManagedClusterAddOn, caches: Caches) -> bool:
    definition = definition_of(addon, caches)
    return definition is not None and definition.by_placement


def _followers(cluster: ManagedCluster, caches: Caches) -> list[ManagedClusterAddOn]:
    addons = caches.cached(ADDONS).in_namespace(cluster.name).readable
    return [addon for addon in addons if _follows_cluster(addon, caches)]


def controller() -> Controller:
    sync = AnnotationSync()
    return Controller(
        name="addon-annotations",
        primary=Watch(
            ADDONS,
            lambda addon, caches: [addon.key] if _follows_cluster(addon, caches) else [],
            changes_in(lambda addon: (addon.annotations, addon.install_namespace)),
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
                DEFINITIONS,
                lambda it, caches: instances_of(it, caches) if it.by_placement else [],
                changes_in(lambda definition: definition.by_placement),
            ),
        ],
        reconcile=sync.reconcile,
        single_pass=True,
        background=sync.witness_changes,
        clusters=CLUSTERS,
        needs=[may(ADDONS, "patch")],
    )
