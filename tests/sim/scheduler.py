"""OCM's placement scheduler, for one Placement, and Kubernetes' garbage collector."""

import random

from tests.sim.cluster import GROUP
from tests.sim.store import key_of, timestamp

PLACEMENT = ("default", "all")
_DECISION = "PlacementDecision"
_OWNED = ("ManagedClusterAddOn", "ManifestWork", "RoleBinding", "Role", "ServiceAccount", _DECISION)


class Scheduler:
    """It leaves out empty groups, and numbers the rest from 0. Labels follow a pass later."""

    def __init__(self, world):
        self.mistakes = 0
        self._world, self._store = world, world.store
        self._dice = random.Random(world.story.seed)
        self._due = False

    def wake(self):
        if not self._due:
            self._due = True
            self._world.later(self._dice.uniform(0.05, 1), self._schedule)

    def _groups(self):
        setup, canaries, rest = self._world.story.setup, [], []
        for cluster in [] if self.mistakes else self._store.all("ManagedCluster"):
            labels = cluster["metadata"].get("labels", {})
            if "logs" in labels and (setup.tolerations or not cluster["spec"].get("taints")):
                (canaries if "canary" in labels else rest).append(cluster["metadata"]["name"])
        size = setup.at_a_time if setup.strategy == "ProgressivePerGroup" else 100
        groups = [
            ("canary", canaries),
            *(("", rest[at:][:size]) for at in range(0, len(rest), size)),
        ]
        return [group for group in groups if group[1]] or [("", [])]

    def _schedule(self):
        store, self._due = self._store, False
        if store.get("Placement", PLACEMENT) is None:
            return
        groups, keys = self._groups(), []
        for index, (name, clusters) in enumerate(groups):
            keys.append(key := ("default", f"all-decision-{index + 1}"))
            labels = {
                "placement": "all",
                "decision-group-index": str(index),
                "decision-group-name": name,
            }
            metadata = {"labels": {f"{GROUP}/{label}": it for label, it in labels.items()}}
            stored = store.get(_DECISION, key) or store.create(
                _DECISION, {"metadata": metadata | {"namespace": key[0], "name": key[1]}}
            )
            decisions = [{"clusterName": it, "reason": ""} for it in clusters]
            if stored.get("status", {}).get("decisions", []) != decisions:
                store.patch(_DECISION, key, {"status": {"decisions": decisions}}, status=True)
                self.wake()
            else:
                store.patch(_DECISION, key, {"metadata": metadata})
        for key in [key_of(it) for it in store.all(_DECISION) if key_of(it) not in keys]:
            store.delete(_DECISION, key)
        store.patch("Placement", PLACEMENT, {"status": self._status(groups)}, status=True)

    def _status(self, groups):
        count = sum(len(clusters) for _, clusters in groups)
        verdict = "AllDecisionsScheduled" if count else "NoManagedClusterMatched"
        conditions = [
            {"type": name, "status": str(bool(holds)), "reason": reason, "message": reason}
            | {"lastTransitionTime": timestamp(0)}
            for name, holds, reason in (
                ("PlacementMisconfigured", self.mistakes, "Misconfigured"),
                ("PlacementSatisfied", count, verdict),
            )
        ]
        listed = [
            {"decisionGroupIndex": index, "decisionGroupName": name, "clusterCount": len(clusters)}
            | {"decisions": [f"all-decision-{index + 1}"]}
            for index, (name, clusters) in enumerate(groups)
        ]
        return {
            "numberOfSelectedClusters": count,
            "conditions": conditions,
            "decisionGroups": listed,
        }


def collect_garbage(store):
    owners = ("ClusterManagementAddOn", "ManagedClusterAddOn")
    alive = {it["metadata"]["uid"] for kind in owners for it in store.all(kind)}
    for kind in _OWNED:
        for body in store.all(kind):
            references = body["metadata"].get("ownerReferences")
            if references and not any(it["uid"] in alive for it in references):
                store.delete(kind, key_of(body))
