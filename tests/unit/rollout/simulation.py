"""The real controller on stores in memory, with a virtual clock and the test as its scheduler."""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import count

from ocm_async.addons.controllers import rollout
from ocm_async.addons.hub import configs, works
from ocm_async.addons.hub.placements import DECISIONS, PLACEMENTS
from ocm_async.addons.hub.sources import ADDONS, CLUSTER_STATES, CMAS
from ocm_async.apis.addon import ClusterManagementAddOn, ManagedClusterAddOn
from ocm_async.apis.addon_configs import Config, PlacementRef
from ocm_async.apis.addon_template import AddOnDeploymentConfig
from ocm_async.apis.base.record import Key
from ocm_async.apis.cluster import (
    GROUP_INDEX_LABEL,
    PLACEMENT_LABEL,
    ManagedClusterState,
    Placement,
    PlacementDecision,
)
from ocm_async.apis.meta import Condition, find_condition, with_condition
from ocm_async.apis.work import ADDON_NAME_LABEL, CONFIG_HASHES, ManifestWork
from ocm_async.runtime import Edit, Outcome, Result, Store

CMA = Key("", "logs")
GROUP = configs.TEMPLATE.group


class Simulation:
    """It is also the controller's `Context`, and the `clock` module of its keys."""

    dry_run = False

    def __init__(self, groups):
        self.now, self.controller, self.writes = 1e9, rollout.controller(), []
        self.clusters = [cluster for group in groups for cluster in group]
        self._stores, self._versions = defaultdict(Store), count()
        self.restart()
        self.put(PLACEMENTS, Placement(namespace="ns", name="all"))
        for index, group in enumerate(groups):
            labels = {PLACEMENT_LABEL: "all", GROUP_INDEX_LABEL: str(index)}
            decision = PlacementDecision(namespace="ns", name=str(index), labels=labels)
            self.put(DECISIONS, replace(decision, clusters=tuple(group), has_status=True))
        for name in ("good", "new"):
            config = AddOnDeploymentConfig(namespace="ns", name=name, hash=f"hash of {name}")
            self.put(configs.DEPLOYMENT_CONFIGS, config)
        for cluster in self.clusters:
            self.put(CLUSTER_STATES, ManagedClusterState(name=cluster, available="True"))
            self.put(ADDONS, ManagedClusterAddOn(namespace=cluster, name="logs"))

    def restart(self):
        self._states, self.queue, self.timers = {}, {CMA: None}, {}

    def want(self, name, strategy=None, annotations=None):
        config = Config(group=GROUP, resource="addondeploymentconfigs", namespace="ns", name=name)
        cma = self.cached(CMAS).get(CMA) or ClusterManagementAddOn(name="logs")
        placement = PlacementRef(namespace="ns", name="all", configs=(config,))
        self.put(
            CMAS,
            replace(
                cma,
                annotations=annotations or {},
                default_configs=(Config(group=GROUP, resource="addontemplates"),),
                strategy="Placements",
                placements=(replace(placement, rollout_strategy=strategy),),
            ),
        )

    def deploy(self, cluster, healthy):
        """As the add-on's controller and the cluster's agents do, once it is configured."""
        addon = self.addon(cluster)
        if (
            not addon.config_references
            or self.cached(CLUSTER_STATES).get(Key("", cluster)).available != "True"
        ):
            return
        conditions = with_condition(
            addon.conditions, Condition(type="ManifestApplied", status="True")
        )
        conditions = with_condition(conditions, Condition(type="Available", status=str(healthy)))
        self.put(ADDONS, replace(addon, conditions=conditions))
        ready = [
            Condition(type=it, status="True", observed_generation=0)
            for it in ("Applied", "Available")
        ]
        work = ManifestWork(
            namespace=cluster,
            name="work",
            labels={ADDON_NAME_LABEL: "logs"},
            annotations={CONFIG_HASHES: json.dumps(works.config_hashes(addon.config_references))},
            conditions=tuple(ready),
        )
        self.put(works.WORKS, work)

    def addon(self, cluster):
        return self.cached(ADDONS).get(Key(cluster, "logs"))

    def having(self, name):
        found = {it: self.addon(it).config_references for it in self.clusters}
        return {cluster for cluster, it in found.items() if it and it[0].desired.name == name}

    def progression(self, name):
        entries = self.cached(CMAS).get(CMA).progressions
        return find_condition(entries[0].conditions, name)

    async def run(self, choice=0):
        if self.queue:
            self.key = list(self.queue)[choice % len(self.queue)]
            del self.queue[self.key]
            self.timers.pop(self.key, None)
            await self.controller.reconcile(self)

    async def settle(self):
        for _ in range(1000):
            await self.run()
        assert not self.queue

    def wait(self, seconds):
        self.now += seconds
        for key in [key for key, due in self.timers.items() if due <= self.now]:
            self.queue[key] = self.timers.pop(key)

    def put(self, source, new, writer=None):
        old, new = self.cached(source).get(new.key), replace(new, version=str(next(self._versions)))
        self.cached(source).put(new.key, new)
        for watch in (self.controller.primary, *self.controller.watches):
            if watch.source == source and old != new:
                self.queue |= {key: None for key in watch.route(old, new, self) if key != writer}
        return new

    def wall(self):
        return self.now

    monotonic = wall

    def cached(self, source):
        return self._stores[source]

    def state(self, kind):
        return self._states.setdefault((self.key, kind), kind())

    def state_of(self, key, kind):
        return self._states.get((key, kind))

    def forget(self, kind):
        self._states.pop((self.key, kind), None)

    def enqueue(self, key, *, after=0.0, backlog=False):
        if after:
            self.timers[key] = min(self.now + after, self.timers.get(key, self.now + after))
        else:
            self.queue[key] = None

    def requeue_after(self, seconds):
        self.enqueue(self.key, after=max(seconds, 0.001))

    async def converge(self, intent):
        after = intent.edit(intent.existing) if isinstance(intent, Edit) else intent.after
        self.writes.append(after)
        return Outcome(intent, Result.APPLIED, self.put(intent.source, after, self.key))

    def note(self, *texts):
        pass

    warn = note
