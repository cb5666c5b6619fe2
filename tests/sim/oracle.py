"""Judge a run by what the clusters really run. It imports nothing of the operator.

Where an invariant leaves room, the operator gets the benefit of the doubt.
"""

from collections import defaultdict

from tests.sim.cluster import START, WORK, pods_in, version_in
from tests.sim.store import key_of

INVARIANTS = {
    "exposure": "A version that works nowhere gets no further than its first stage.",
    "window": "Outside mandatory groups and rollbacks, at most maxConcurrency clusters update.",
    "blame": "A version that works everywhere is not rolled back, unless a cluster has fallen ill.",
    "way-back": "With rollback on, the clusters that got a bad version return to the stable one.",
    "loss": "The operator deletes nothing of an add-on unless someone has asked for that.",
    "rendering": "A version keeps its rendering, and so its pods. A new one is corrected.",
    "rest": "Once faults end, writes stop.",
    "stuck": "By then each rollout has ended, or says that it needs a person.",
    "status": "And `status` agrees with the clusters.",
    "crash": "The operator logs no traceback, and does not exit.",
}
_NEVER_LOST = ("ManagedClusterAddOn", WORK, "RoleBinding", "Role", "ServiceAccount")
_LAG = 90  # seconds in which the operator may not know of something yet


class Broken(Exception):
    def __init__(self, invariant, detail, at):
        super().__init__(f"{invariant}: {detail}")
        self.invariant, self.detail, self.at = invariant, detail, at


class Oracle:
    def __init__(self, world):
        self.ignored = ()
        self.last_write = 0.0
        self.inherited = None  # the version that OCM's manager has rendered
        self._world, self._store, self._setup = world, world.store, world.story.setup
        self._broken = None
        self._wanted = self._stable = None
        self._wanted_at = 0.0
        self._exposed = defaultdict(set)  # by version
        self._withdrawn = defaultdict(int)  # by version: how many of those people took away
        self._canaries = defaultdict(set)  # by version: all that had the label in its time
        self._sent = {}  # by cluster: the version in its work, and since when
        self._asked_at = {}  # by cluster: when someone last asked for its add-on to go
        self._ill_at = float("-inf")

    def breaks(self, invariant, detail, fatal=False):
        if self._broken is None and (fatal or invariant not in self.ignored):
            self._broken = Broken(invariant, detail, self._world.now - self._world.began)
        if fatal:
            self.raise_if_broken()

    def raise_if_broken(self):
        if self._broken:
            raise self._broken

    def installed(self):
        if lacking := [it.name for it in self._world.clusters.values() if not it.pods_are_up]:
            self.breaks("stuck", f"the first install never reached {_listed(lacking)}", fatal=True)

    def wanted(self, version):
        if self._wanted == "v1" or (self._wanted and self._has_passed()):
            self._stable = self._wanted
        self._wanted, self._wanted_at = version, self._world.now
        self._note_canaries()

    def withdrawn(self, *clusters):
        for cluster in clusters:
            self._asked_at[cluster] = self._world.now
            for version, exposed in self._exposed.items():
                self._withdrawn[version] += cluster in exposed
            if sent := self._sent.pop(cluster, None):
                self._withdrawn[sent[0]] += cluster not in self._exposed[sent[0]]

    def falls_ill(self):
        self._ill_at = self._world.now

    def starts(self, cluster):
        """The cluster has begun to run another version."""
        version, setup = cluster.version, self._setup
        if (
            version is None
            or self._world.natures[version] == "good"
            or self._is_pinned(cluster.name)
        ):
            return
        exposed, nature = self._exposed[version], self._world.natures[version]
        exposed.add(cluster.name)
        if setup.canaries:
            too_far = cluster.name not in self._canaries[version]
        else:
            tolerated = setup.max_failures if setup.strategy == "Progressive" else 0
            too_far = len(exposed) > setup.at_a_time + tolerated + self._withdrawn[version]
        if too_far and setup.strategy != "All":
            self.breaks("exposure", f"{version} ({nature}) has reached {_listed(exposed)}")

    def sees(self, change):
        body = change.new or change.old
        if change.by and change.kind not in ("Lease", "Event"):
            self.last_write = self._world.now
        if change.by and change.kind in _NEVER_LOST and _is_deletion(change):
            self._judge_deletion(change.kind, *key_of(body))
        if change.kind == "ManagedCluster":
            self._note_canaries()
        elif change.kind == WORK and change.by and change.new:
            self._judge_rendering(body)
            self._judge_window(
                key_of(body)[0], change.old and version_in(change.old), version_in(body)
            )
        elif change.kind == "ClusterManagementAddOn" and _rolled_back(change.new):
            healthy_fleet = self._ill_at < self._wanted_at - _LAG
            about_it = self._world.now - self._wanted_at > _LAG and not _rolled_back(change.old)
            if about_it and healthy_fleet and self._world.natures[self._wanted] == "good":
                self.breaks("blame", f"{self._wanted} works, and was rolled back")

    def at_rest(self, status):
        natures, following = self._world.natures, self._following()
        runs = ", ".join(f"{it.name} {it.version or 'nothing'}" for it in following)
        bad = [it for it in following if natures.get(it.version, "good") != "good"]
        if self._setup.rollback and natures[self._wanted] != "good":
            behind = any(
                _number(it.version) < _number(self._stable) for it in following if it.version
            )
            tolerated = 0 if status.state == "rolled-back" else self._setup.max_failures
            if behind or len(bad) > tolerated:
                self.breaks(
                    "way-back", f"{self._stable} was stable, but in the end they run: {runs}"
                )
        if status.state in ("progressing", "rolling-back"):
            self.breaks("stuck", f"`status` says {status.state} for ever, and they run: {runs}")
        done = all(it.version == self._wanted for it in following) and not bad
        if status.state == "complete" and not done:
            self.breaks("status", f"`status` says complete, and they run: {runs}")
        self.raise_if_broken()

    def _has_passed(self):
        """Whether the operator must know by now that the wanted version works everywhere."""
        world, following = self._world, self._following()
        since = max([world.troubled_until, *(it.since for it in following)])
        everywhere = following and all(it.version == self._wanted for it in following)
        known = world.now - since > self._setup.soak + START + _LAG
        return everywhere and known and world.natures[self._wanted] == "good"

    def _judge_deletion(self, kind, cluster, name):
        stored = self._store.get("ManagedCluster", ("", cluster))
        deselected = stored and "logs" not in stored["metadata"].get("labels", ())
        # The scheduler's choice stands while it is misconfigured, and a frozen leader acts late.
        asked = self._world.now - self._asked_at.get(cluster, float("-inf")) < 3600
        if not (deselected or asked):
            self.breaks("loss", f"it deleted the {kind} {cluster}/{name}")

    def _judge_rendering(self, work):
        version, corrected = version_in(work), "env" in pods_in(work)["spec"]["initContainers"][0]
        if corrected == (version == self.inherited):
            how = "with" if corrected else "without"
            self.breaks("rendering", f"{key_of(work)[0]} got {version} {how} corrections")

    def _judge_window(self, cluster, old, version):
        if old in (None, version):
            return
        now, setup, clusters = self._world.now, self._setup, self._world.clusters
        self._sent[cluster] = version, now
        updating = [
            name
            for name, (sent, at) in self._sent.items()
            if sent == version == self._wanted and now - at < min(setup.deadline, 60)
            if clusters[name].connected and not self._is_pinned(name) and not self._is_paused(name)
            if name not in self._canaries[version]
            if clusters[name].version != version or now - clusters[name].since < START
        ]
        if setup.strategy == "Progressive" and len(updating) > setup.at_a_time:
            self.breaks("window", f"{_listed(updating)} update to {version} at once")

    def _note_canaries(self):
        for cluster in self._store.all("ManagedCluster"):
            if "canary" in cluster["metadata"].get("labels", ()):
                for version in self._world.natures:
                    self._canaries[version].add(cluster["metadata"]["name"])

    def _following(self):
        """The clusters that are to run what the placement wants, once faults have ended."""
        return [it for it in self._world.clusters.values() if not self._is_pinned(it.name)]

    def _is_pinned(self, cluster):
        addon = self._store.get("ManagedClusterAddOn", (cluster, "logs")) or {}
        return bool(addon.get("spec", {}).get("configs"))

    def _is_paused(self, cluster):
        stored = self._store.get("ManagedCluster", ("", cluster))
        return bool(stored and stored["metadata"].get("annotations"))


def _is_deletion(change):
    going = [it is None or "deletionTimestamp" in it["metadata"] for it in (change.old, change.new)]
    return going == [False, True]


def _rolled_back(definition):
    progressions = (definition or {}).get("status", {}).get("installProgressions") or ()
    return any(
        it["type"] == "RolledBack" for each in progressions for it in each.get("conditions", ())
    )


def _number(version):
    return int(version[1:])


def _listed(clusters):
    return ", ".join(sorted(clusters))
