"""A hub with one add-on, the people who work on it, and what goes wrong around them."""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from contextvars import copy_context
from copy import deepcopy

from tests.sim.cluster import SLOW_START, WORK, Cluster, pods_in
from tests.sim.oracle import Oracle
from tests.sim.replicas import Replica, reported_status
from tests.sim.scheduler import PLACEMENT, Scheduler, collect_garbage
from tests.sim.store import KINDS, Refusal, Store, key_of

CMA, MCA, TEMPLATE = "ClusterManagementAddOn", "ManagedClusterAddOn", "AddOnTemplate"
TEMPLATES = {"group": "addon.open-cluster-management.io", "resource": "addontemplates"}
_CUT_OFF = {"cuts-off", "cuts-off-late"}
_EPOCH = 1_800_000_000
_LONGEST_SETTLING = 3 * 3600


class World:
    """Each action of a story is a method. One that lasts for some seconds returns its undoing."""

    def __init__(self, story, loop):
        self.story, self.loop = story, loop
        self.store = Store(self.wall)
        self.links = {}
        self.oracle = Oracle(self)
        self.scheduler = Scheduler(self)
        self.clusters = {f"c{n}": Cluster(f"c{n}", self) for n in range(story.setup.clusters)}
        self.natures = {}  # by version, the newest last
        self.began = 0.0
        self._dice = random.Random(story.seed)
        self._template = ""  # the one that the add-on names
        self._replicas, self._dead = [], []
        self._faults = {kind: Counter() for kind in KINDS}
        self.troubled_until = 0.0
        self._settling = False
        self.store.listeners.append(self._on_change)

    @property
    def now(self):
        return self.loop.time()

    def wall(self):
        return _EPOCH + self.now

    def later(self, seconds, callback, *arguments):
        """In no replica's context, even if a replica's write has caused it."""
        self.loop.call_later(seconds, callback, *arguments, context=self._context)

    def nature_of(self, version):
        """In the end, someone on site restores the connection. The pods then just crash."""
        nature = self.natures.get(version)
        return "crashes" if nature in _CUT_OFF and self._settling else nature

    def fault_for(self, kind):
        return next(iter(+self._faults[kind]), None)

    async def play(self):
        self._context = copy_context()
        self._build()
        try:
            await self._until_quiet(self.story.setup.soak + 120)
            if self.story.setup.inherited:
                await self._inherit()
            self.began = self.now
            self.oracle.installed()
            for after, action, details in self.story.steps:
                await self._wait(after)
                self._act(action, dict(details))
            await self._wait(max(self.troubled_until - self.now, 0) + self._time_to_spread())
            self._settling = True
            for cluster in self.clusters.values():
                cluster.changed()
            # Longer than any timer of the rollout, and than a resync.
            await self._until_quiet(
                max(660, self.story.setup.deadline + self.story.setup.soak + 60)
            )
            self.oracle.at_rest(await reported_status(self))
        finally:
            for replica in self._replicas:
                replica.kill()
            await asyncio.gather(*(it.task for it in self._replicas + self._dead))

    def push(self, nature):
        self._template = version = self._new_version(nature)
        self._create(TEMPLATE, "", version, spec=self._template_spec(version))
        self._patch(CMA, ("", "logs"), {"spec": self._definition()})

    def edit(self, nature):
        spec = self._template_spec(self._new_version(nature))
        self._patch(TEMPLATE, ("", self._template), {"spec": spec})

    def prune(self):
        pinned = [
            it["name"]
            for addon in self.store.all(MCA)
            for it in addon.get("spec", {}).get("configs", ())
        ]
        for key in map(key_of, self.store.all(TEMPLATE)):
            if key[1] not in (self._template, *pinned):
                self.store.delete(TEMPLATE, key)

    def pin(self, cluster):
        addon = self.store.get(MCA, (cluster, "logs")) or {}
        for reference in addon.get("status", {}).get("configReferences", ()):
            if self.store.get(TEMPLATE, ("", name := reference["desiredConfig"]["name"])):
                self._patch(MCA, key_of(addon), {"spec": {"configs": [TEMPLATES | {"name": name}]}})

    def pause(self, cluster):
        return self._mark(cluster, "annotations", "ocm-async.io/paused", "true", None)

    def relabel(self, cluster):
        stored = self.store.get("ManagedCluster", ("", cluster))
        if stored and self.story.setup.canaries:
            label = None if "canary" in stored["metadata"].get("labels", ()) else "true"
            self._mark(cluster, "labels", "canary", label, label)

    def deselect(self, cluster):
        self.oracle.withdrawn(cluster)
        return self._mark(cluster, "labels", "logs", None, "true")

    def delete_addon(self, cluster):
        if self.store.get(MCA, (cluster, "logs")):
            self.oracle.withdrawn(cluster)
            self.store.delete(MCA, (cluster, "logs"))

    def recreate(self):
        if self.store.get(CMA, ("", "logs")):
            self.oracle.withdrawn(*self.clusters)
            self.store.delete(CMA, ("", "logs"))
            self._define()

    def misconfigure(self):
        return self._count(self.scheduler, "mistakes", self.scheduler.wake)

    def restore(self):
        """As Velero does it: with new UIDs, and without status or owners. Namespaces come first."""
        kinds = [it for it in KINDS if it not in ("Namespace", "Lease", "Event")]
        backup = [it for kind in kinds for it in self.store.all(kind)]
        for _ in list(self._replicas):
            self._replace(self._replicas[0], after=self._dice.uniform(0, 30))
        self.store.lose(kinds)
        for body in backup:
            if "deletionTimestamp" not in body["metadata"]:
                self.later(self._dice.uniform(0, 30), self._bring_back, body)
        self.troubled_until = max(self.troubled_until, self.now + 30)

    def disconnect(self, cluster):
        self.oracle.falls_ill()  # its last report may be of pods that are starting
        return self._count(self.clusters[cluster], "outages", self.clusters[cluster].changed)

    def lose_node(self, cluster):
        if self.story.setup.workload == "DaemonSet":  # a Deployment's pods move
            self.oracle.falls_ill()
        return self._count(self.clusters[cluster], "dead_nodes", self.clusters[cluster].changed)

    def scale(self, cluster):
        scaled = self.clusters[cluster]
        scaled.extra_replicas.append(self.now + SLOW_START)
        for delay in (0, SLOW_START + 0.01):
            self.later(delay, scaled.changed)

    def lag(self, cluster):
        return self._count(self.clusters[cluster], "lags", self.clusters[cluster].changed)

    def skew(self, cluster):
        self.clusters[cluster].skew = 900

    def kill(self):
        if leader := self._leader():
            self._replace(leader, after=20)

    def freeze(self):
        if (leader := self._leader()) is None:
            return None
        leader.frozen = True
        return lambda: self.loop.thaw(leader)

    def refuse(self, kind):
        return self._break(kind, "refused")

    def delay(self, kind):
        return self._break(kind, "delayed")

    def mislead(self, kind):
        return self._break(kind, "stored, but answered with 500")

    def _act(self, action, details):
        seconds = details.pop("seconds", 0)
        if undo := getattr(self, action)(**details):
            self.later(seconds, undo)
            self.troubled_until = max(self.troubled_until, self.now + seconds)

    def _build(self):
        setup = self.story.setup
        for name in ("default", "open-cluster-management", *self.clusters):
            self._create("Namespace", "", name)
        for number, (name, cluster) in enumerate(self.clusters.items()):
            labels = {"logs": "true"} | ({"canary": "true"} if number < setup.canaries else {})
            self._create(
                "ManagedCluster", "", name, {"labels": labels}, spec={"hubAcceptsClient": True}
            )
            cluster.changed()
            self.later(self._dice.uniform(0, 10), cluster.renew_lease)
        self._create("Placement", *PLACEMENT, spec={})
        self.push("good")
        self._define()
        for _ in range(setup.replicas):
            self._start_replica()

    async def _inherit(self):
        """Leave the hub as OCM's manager would, which gives init containers no variables."""
        for _ in list(self._replicas):
            self._replace(self._replicas[0], after=1)
        self.oracle.inherited = "v1"
        if self.story.setup.inherited == "takeover":
            for kind in ("AddOnRollout", "AddOnSnapshot"):
                for body in self.store.all(kind):
                    self.store.delete(kind, key_of(body))
        for work in map(deepcopy, self.store.all(WORK)):
            del pods_in(work)["spec"]["initContainers"][0]["env"]
            unmarked = {"annotations": {"ocm-async.io/rendering": None}}
            self.store.patch(WORK, key_of(work), {"metadata": unmarked, "spec": work["spec"]})
        await self._until_quiet(self.story.setup.soak + 120)

    def _define(self):
        annotations = (
            {"ocm-async.io/on-rollout-failure": "rollback"} if self.story.setup.rollback else {}
        )
        self._create(CMA, "", "logs", {"annotations": annotations}, spec=self._definition())

    def _definition(self):
        it = self.story.setup
        options = {
            "progressDeadline": f"{it.deadline}s",
            "minSuccessTime": f"{it.soak}s",
            "maxFailures": it.max_failures,
        }
        options |= {"maxConcurrency": it.at_a_time} if it.strategy == "Progressive" else {}
        options |= {"mandatoryDecisionGroups": [{"groupName": "canary"}]} if it.canaries else {}
        strategy = {"type": it.strategy, it.strategy[0].lower() + it.strategy[1:]: options}
        placement = {"namespace": "default", "name": "all", "rolloutStrategy": strategy}
        placement["configs"] = [TEMPLATES | {"name": self._template}]
        return {
            "supportedConfigs": [TEMPLATES],
            "installStrategy": {"type": "Placements", "placements": [placement]},
        }

    def _new_version(self, nature):
        self.natures[version := f"v{len(self.natures) + 1}"] = nature
        self.oracle.wanted(version)
        return version

    def _template_spec(self, version):
        def manifest(api_version, kind, name, **spec):
            pod = {"containers": [{"name": "agent", "image": f"example.com/logs:{version}"}]}
            pod["initContainers"] = [{"name": "setup", "image": "example.com/setup:1"}]
            spec["template"] = {"metadata": {"labels": {"app": name}}, "spec": pod}
            metadata = {"name": name, "namespace": "logs"}
            return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}

        selector = {"matchLabels": {"app": "logs"}}
        manifests = [manifest("apps/v1", self.story.setup.workload, "logs", selector=selector)]
        if self.natures[version] == "fails-job" or self.story.setup.job:
            manifests.append(manifest("batch/v1", "Job", f"migrate-{version}"))
        role = {"type": "CurrentCluster", "currentCluster": {"clusterRoleName": "logs"}}
        return {
            "addonName": "logs",
            "agentSpec": {"workload": {"manifests": manifests}},
            "registration": [{"type": "KubeClient", "kubeClient": {"hubPermissions": [role]}}],
        }

    def _on_change(self, change):
        body = change.new or change.old
        if change.kind == WORK:
            self.clusters[key_of(body)[0]].work_changed()
        elif change.kind in ("ManagedCluster", "Placement", "PlacementDecision"):
            self.scheduler.wake()
        elif change.kind == MCA and change.new:
            self.later(1, self._register, key_of(body))
        if change.kind == "ManagedCluster" and change.old is None:
            self.later(0, self.clusters[key_of(body)[1]].changed)
        owner_gone = change.kind in (CMA, MCA) and not change.new
        if owner_gone or ("ownerReferences" in body["metadata"] and not change.old):
            self.later(0.5, collect_garbage, self.store)
        self.oracle.sees(change)

    def _register(self, key):
        """The klusterlet says that it wants a token, for which the operator makes three objects."""
        addon = self.store.get(MCA, key)
        if (
            addon
            and addon.get("status", {}).get("registrations")
            and self.clusters[key[0]].connected
        ):
            self.store.patch(MCA, key, {"status": {"kubeClientDriver": "token"}}, status=True)

    def _bring_back(self, body):
        kept = {
            k: it
            for k, it in body["metadata"].items()
            if k in ("name", "namespace", "labels", "annotations")
        }
        if body["kind"] == CMA:  # GitOps has the last word on what is wanted
            body = body | {"spec": self._definition()}
        elif body["kind"] == TEMPLATE and kept["name"] == self._template:
            body = body | {"spec": self._template_spec(list(self.natures)[-1])}
        with suppress(Refusal):  # one that exists is left as it is
            self.store.create(body["kind"], body | {"metadata": kept})

    def _create(self, kind, namespace, name, metadata=None, **fields):
        metadata = {"namespace": namespace, "name": name, **(metadata or {})}
        self.store.create(kind, {"metadata": metadata, **fields})

    def _patch(self, kind, key, patch):
        with suppress(Refusal):  # it awaits a restore
            self.store.patch(kind, key, patch)

    def _mark(self, cluster, field, name, value, afterwards):
        def mark(it):
            if self.store.get("ManagedCluster", ("", cluster)):
                self._patch("ManagedCluster", ("", cluster), {"metadata": {field: {name: it}}})
            else:  # it awaits a restore
                self.later(5, mark, it)

        mark(value)
        return lambda: mark(afterwards)

    def _count(self, owner, name, changed):
        def add(step):
            setattr(owner, name, getattr(owner, name) + step)
            changed()

        add(1)
        return lambda: add(-1)

    def _break(self, kind, fault):
        self._faults[kind][fault] += 1
        return lambda: self._faults[kind].subtract([fault])

    def _leader(self):
        return next((it for it in self._replicas if it.leads and not it.frozen), None)

    def _start_replica(self):
        self._replicas.append(Replica(f"replica-{len(self._replicas + self._dead)}", self))

    def _replace(self, replica, after):
        replica.kill()
        self._replicas.remove(replica)
        self._dead.append(replica)
        self.later(after, self._start_replica)

    def _time_to_spread(self):
        """A version that cuts clusters off is given time to cut off a few, one after another."""
        return 1200 if _CUT_OFF & {*self.natures.values()} else 30

    async def _wait(self, seconds):
        """It ends the story as soon as an invariant is broken."""
        end = self.now + seconds
        while self.now < end:
            await asyncio.sleep(min(30, end - self.now))
            self.store.compact(self.store.revision - 1000)
            self.oracle.raise_if_broken()

    async def _until_quiet(self, seconds):
        start = self.now
        while (left := max(self.oracle.last_write, start) + seconds - self.now) > 0:
            await self._wait(left)
            if self.now > start + _LONGEST_SETTLING:
                self.oracle.breaks("rest", "writes never stop", fatal=True)
