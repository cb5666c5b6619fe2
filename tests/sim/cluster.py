"""A managed cluster: its pods, its work agent, and what the hub notices of its silence."""

import random

from ocm_async.sandbox.work_agent import manifest_statuses
from tests.sim.store import timestamp

WORK = "ManifestWork"
GROUP = "cluster.open-cluster-management.io"
UNREACHABLE = f"{GROUP}/unreachable"
_FINALIZER = f"{GROUP}/manifest-work-cleanup"
# All in seconds.
START, LATE_CRASH, SLOW_START = 15, 20, 240
_LEASE_PERIOD, _NOTICED_AFTER, _PROGRESS_DEADLINE = 60, 300, 600


def pods_in(work):
    manifests = work["spec"]["workload"]["manifests"]
    [workload] = (it for it in manifests if it["kind"] in ("Deployment", "DaemonSet"))
    return workload["spec"]["template"]


def version_in(work):
    return pods_in(work)["spec"]["containers"][0]["image"].rpartition(":")[2]


class Cluster:
    def __init__(self, name, world):
        self.name = name
        self.version = None  # what it really runs
        self.since = 0.0
        self.outages = self.dead_nodes = self.lags = self.skew = 0
        self.extra_replicas = []  # when each is ready
        self._world, self._store = world, world.store
        self._dice = random.Random(f"{world.story.seed} {name}")
        self._key = name, "addon-logs-deploy-0"
        self._applied = None  # the work
        self._old_pods_work = False
        self._generation = 0  # of the workload
        self._feedback = []
        self._heard_at = 0.0

    @property
    def nature(self):
        return self._world.nature_of(self.version)

    @property
    def connected(self):
        late = self.nature == "cuts-off-late" and self._world.now - self.since >= START + LATE_CRASH
        return not (self.outages or late or self.nature == "cuts-off")

    @property
    def pods_are_up(self):
        age = self._world.now - self.since
        late = self.nature in ("crashes-late", "cuts-off-late") and age < START + LATE_CRASH
        return age >= START and (self.nature in ("good", "fails-job") or late)

    def work_changed(self):
        self._world.later(self._dice.uniform(0.1, 2), self._apply)

    def changed(self):
        """Its pods or its connection. Its agent reads the status apart from applying."""
        lag = 60 if self.lags else self._dice.uniform(0.5, 10)
        self._world.later(lag, self._report, True)
        self.work_changed()
        if self.connected:
            self._heard_at = None
            self._world.later(self._dice.uniform(0, 5), self._judge_lease)
        elif self._heard_at is None:
            self._heard_at = self._world.now
            self._world.later(_NOTICED_AFTER + 1, self._judge_lease)

    def renew_lease(self):
        self._world.later(_LEASE_PERIOD, self.renew_lease)
        key, now = (self.name, "managed-cluster-lease"), timestamp(self._world.wall())
        managed = [{"time": now, "fieldsV1": {"f:spec": {"f:renewTime": {}}}}]
        lease = {"metadata": {"namespace": key[0], "name": key[1], "managedFields": managed}}
        if self._store.get("Lease", key) is None:
            self._store.create("Lease", lease)
        elif self.connected:
            self._store.patch("Lease", key, lease)

    def _judge_lease(self):
        """The hub's registration controller."""
        store, key = self._store, ("", self.name)
        silent = self._heard_at is not None and self._world.now - self._heard_at > _NOTICED_AFTER
        stored, status = store.get("ManagedCluster", key), "Unknown" if silent else "True"
        if stored is None or not (silent or self.connected):
            return
        if [it["status"] for it in stored.get("status", {}).get("conditions", ())] != [status]:
            condition = self._condition("ManagedClusterConditionAvailable", status, skew=0)
            store.patch("ManagedCluster", key, {"status": {"conditions": [condition]}}, status=True)
        taints = [{"key": UNREACHABLE, "effect": "NoSelect"}] if silent else None
        store.patch("ManagedCluster", key, {"spec": {"taints": taints}})

    def _apply(self):
        store, work = self._store, self._store.get(WORK, self._key)
        if work is None or not self.connected:
            return
        if "deletionTimestamp" in work["metadata"]:
            self._applied, self._feedback = None, []
            self._run(None)
            store.patch(WORK, self._key, {"metadata": {"finalizers": None}})
            return
        work = store.patch(WORK, self._key, {"metadata": {"finalizers": [_FINALIZER]}})
        before, self._applied = self._applied, work
        if before is None or _identity(before) != _identity(work):
            self._generation += (
                before is None or before["spec"]["workload"] != work["spec"]["workload"]
            )
            self._report(False)
            self._run(version_in(work))

    def _run(self, version):
        if version != self.version:
            self._old_pods_work = self.pods_are_up or (
                self._old_pods_work and self.nature == "crashes"
            )
            self.version, self.since = version, self._world.now
            self._world.oracle.starts(self)
            for delay in (START, START + LATE_CRASH, _PROGRESS_DEADLINE):
                self._world.later(delay + 0.01, self.changed)
        self.changed()

    def _report(self, with_feedback):
        work, applied = self._store.get(WORK, self._key), self._applied
        if not (
            work and applied and self.connected and _identity(work)[0] == _identity(applied)[0]
        ):
            return
        stored = {it["type"]: it for it in work.get("status", {}).get("conditions", ())}
        conditions = [
            (stored.get(name) or self._condition(name, "True", self.skew))
            | {"observedGeneration": applied["metadata"]["generation"]}
            for name in ("Applied", "Available")
        ]
        found = list(manifest_statuses(applied["spec"], conditions, self._as_running))
        stale = {it["resourceMeta"]["name"]: it["statusFeedback"] for it in self._feedback}
        self._feedback = [
            it
            if with_feedback
            else it | {"statusFeedback": stale.get(it["resourceMeta"]["name"], {})}
            for it in found
        ]
        status = {"conditions": conditions, "resourceStatus": {"manifests": self._feedback}}
        self._store.patch(WORK, self._key, {"status": status}, status=True)

    def _as_running(self, manifest):
        if manifest["kind"] == "Job":
            ended = self._condition(
                "Failed" if self.nature == "fails-job" else "Complete", "True", self.skew
            )
            status = {"conditions": [ended]} if self._world.now - self.since >= START else {}
            return manifest | {
                "metadata": manifest["metadata"] | {"generation": 1},
                "status": status,
            }
        if manifest["kind"] not in ("Deployment", "DaemonSet"):
            return manifest
        daemons, now = manifest["kind"] == "DaemonSet", self._world.now
        wanted = 20 if daemons else 2 + len(self.extra_replicas)
        missing = self.dead_nodes if daemons else sum(now < it for it in self.extra_replicas)
        # Until a new pod has started, the update is stuck beside the old ones.
        stuck = now - self.since < START or self.nature == "crashes"
        if stuck and self._old_pods_work:
            updated, available, replicas = 1, wanted - missing - daemons, wanted + 1
        else:
            updated, available, replicas = wanted, (wanted - missing) * self.pods_are_up, wanted
        counts = {"replicas": replicas, "desiredNumberScheduled": wanted}
        counts |= dict.fromkeys(("updatedReplicas", "updatedNumberScheduled"), updated)
        counts |= dict.fromkeys(
            ("readyReplicas", "availableReplicas", "numberReady", "numberAvailable"), available
        )
        if stuck and not daemons and now - self.since > _PROGRESS_DEADLINE:
            counts["conditions"] = [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]
        generation = self._generation + len(self.extra_replicas)
        return manifest | {
            "metadata": manifest["metadata"] | {"generation": generation},
            "spec": manifest["spec"] | {"replicas": wanted},
            "status": {k: it for k, it in counts.items() if it}
            | {"observedGeneration": generation},
        }

    def _condition(self, name, status, skew):
        changed = timestamp(self._world.wall() + skew)
        return {
            "type": name,
            "status": status,
            "reason": name,
            "message": "",
            "lastTransitionTime": changed,
        }


def _identity(work):
    return work["metadata"]["uid"], work["metadata"]["generation"]
