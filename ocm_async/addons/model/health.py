"""Whether an update has reached an add-on's pods, and left them no worse than before.

A work can say that it is applied and available beside the previous version's healthy numbers,
since its agent reads the status apart from applying. So each workload carries a digest of itself in
an annotation, and its numbers count only if they come back together with that digest.

The numbers are compared with a baseline. A DaemonSet with 19 of 20 pods available before an update
is healthy with 19 updated and available. A Deployment that had 2 of 2 is healthy with 2, also while
an autoscaler adds a third. Without a baseline every pod is needed, but a DaemonSet on three or more
nodes may lack one, since a node may be dead.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.apis.work import EXPOSURE, REVISION, ManifestWork, Workload
from ocm_async.apis.work_spec import ManifestId
from ocm_async.kube.resource import Json
from ocm_async.memo import MIB, memoized


class Lack(NamedTuple):
    """Why a cluster is not healthy."""

    text: str
    silent: bool = False  # it has not reported on this version, so this is no evidence
    final: bool = False  # waiting will not help


class Pods(NamedTuple):
    wanted: int
    available: int


class Exposure(BaseModel, frozen=True):
    """The annotation that a work gets together with new configs."""

    at: str = ""
    baseline: Mapping[str, Pods] = {}  # by workload


class _Feedback(dict[str, int | str]):
    def count(self, *names: str) -> int:
        """Return the first of these values. Kubernetes leaves out a count of zero."""
        return next((it for it in map(self.get, names) if isinstance(it, int)), 0)


def _deployment(seen: _Feedback, needed: int) -> Lack | None:
    wanted, updated = seen.count("wanted"), seen.count("updated")
    if updated < needed:
        text = f"has {updated} of {wanted} replicas updated"
    elif (old := seen.count("replicas") - updated) > 0:
        replicas = "replica" if old == 1 else "replicas"
        text = f"still runs {old} old {replicas}, as it does while its new pods are not ready"
    elif (available := seen.count("available")) < needed:
        text = f"has {available} of {updated} updated replicas available"
    else:
        return None
    late = seen.get("progress") == "ProgressDeadlineExceeded"
    return Lack(text + ", past its progress deadline" * late, final=late)


def _daemon_set(seen: _Feedback, needed: int) -> Lack | None:
    wanted, available = seen.count("wanted"), seen.count("available")
    updated = wanted if seen.get("strategy") == "OnDelete" else seen.count("updated")
    if updated < needed:
        return Lack(f"has {updated} of {wanted} pods updated")
    if available < needed:
        return Lack(f"has {available} of {wanted} pods available")
    return _only_old_pods(wanted, updated, available)


def _stateful_set(seen: _Feedback, needed: int) -> Lack | None:
    wanted, updated, ready = seen.count("wanted"), seen.count("updated"), seen.count("ready")
    if ready < needed:
        return Lack(f"has {ready} of {wanted} pods ready")
    if seen.get("strategy") == "OnDelete" or seen.get("current") == seen.get("update"):
        return None
    if updated < (due := needed - seen.count("partition")):
        return Lack(f"has {updated} of {due} pods updated")
    return _only_old_pods(wanted, updated, ready) if due > 0 else None


def _only_old_pods(wanted: int, updated: int, available: int) -> Lack | None:
    doubtful = available <= wanted - updated
    return Lack("may have only old pods available", silent=True) if doubtful else None


def _job(seen: _Feedback, needed: int) -> Lack | None:
    if seen.get("failed") == "True":
        return Lack("has failed", final=True)
    return None if seen.get("complete") == "True" else Lack("has not completed")


class _Judge(NamedTuple):
    lack: Callable[[_Feedback, int], Lack | None]
    paths: dict[str, str]


_EVERY_KIND = {
    "revision": ".metadata.annotations." + REVISION.replace(".", r"\."),
    "generation": ".metadata.generation",
    "observed": ".status.observedGeneration",
}
_JUDGES = {
    ("apps", "Deployment"): _Judge(
        _deployment,
        {
            "wanted": ".spec.replicas",
            "replicas": ".status.replicas",
            "updated": ".status.updatedReplicas",
            "available": ".status.availableReplicas",
            "progress": '.status.conditions[?(@.type=="Progressing")].reason',
        },
    ),
    ("apps", "DaemonSet"): _Judge(
        _daemon_set,
        {
            "strategy": ".spec.updateStrategy.type",
            "wanted": ".status.desiredNumberScheduled",
            "updated": ".status.updatedNumberScheduled",
            "available": ".status.numberAvailable",
        },
    ),
    ("apps", "StatefulSet"): _Judge(
        _stateful_set,
        {
            "strategy": ".spec.updateStrategy.type",
            "partition": ".spec.updateStrategy.rollingUpdate.partition",
            "wanted": ".spec.replicas",
            "ready": ".status.readyReplicas",
            "updated": ".status.updatedReplicas",
            "current": ".status.currentRevision",
            "update": ".status.updateRevision",
        },
    ),
    ("batch", "Job"): _Judge(
        _job,
        {
            "complete": '.status.conditions[?(@.type=="Complete")].status',
            "failed": '.status.conditions[?(@.type=="Failed")].status',
        },
    ),
}


def rolls_out(manifest: ManifestId) -> bool:
    return manifest.group == "apps" and ("apps", manifest.kind) in _JUDGES


def is_job(manifest: ManifestId) -> bool:
    return (manifest.group, manifest.kind) == ("batch", "Job")


def feedback_rule(manifest: ManifestId) -> Json:
    """Return what a work must ask about this object for `lack_in` to judge it."""
    judge = _JUDGES.get((manifest.group, manifest.kind))
    paths = _EVERY_KIND | (judge.paths if judge else {})
    named = [{"name": OUR_PREFIX + name, "path": path} for name, path in paths.items()]
    return {"type": "JSONPaths", "jsonPaths": named}


def is_marked(work: ManifestWork) -> bool:
    return EXPOSURE in work.annotations or any(it.asks_revision for it in work.workloads)


def exposure_of(works: Iterable[ManifestWork]) -> Exposure:
    return _parsed(max((it.annotations.get(EXPOSURE, "") for it in works), default=""))


@memoized(MIB, lambda annotation: 800 + 5 * len(annotation))
def _parsed(annotation: str) -> Exposure:
    try:
        return Exposure.model_validate_json(annotation or "{}")
    except ValidationError:
        return Exposure()


def pods_in(works: Iterable[ManifestWork]) -> dict[str, Pods]:
    """Return what each workload last reported. Unmarked works have OCM's well-known values."""
    found = {}
    for workload in (it for it in _workloads(works) if it.feedback):
        seen = _feedback(workload)
        if rolls_out(workload.id):
            found[str(workload.id)] = Pods(
                seen.count("wanted", "DesiredNumberScheduled", "Replicas"),
                seen.count("available", "ready", "NumberReady", "ReadyReplicas"),
            )
        elif seen.get("failed") == "True":
            found[str(workload.id)] = Pods(1, 0)
    return found


def is_down(pods: Mapping[str, Pods]) -> bool:
    """Return whether pods are wanted, and none is available."""
    return any(it.wanted for it in pods.values()) and not any(it.available for it in pods.values())


def lack_in(works: Iterable[ManifestWork]) -> Lack | None:
    """Return the gravest fault of any marked workload. The works must hold the desired configs."""
    works = list(works)
    baseline = exposure_of(works).baseline
    baseline = {} if is_down(baseline) else baseline  # or anything would be no worse
    lacks = [
        lack._replace(text=f"{workload.id} {lack.text}")
        for workload in _workloads(works)
        if workload.asks_revision and (lack := _lack(workload, baseline.get(str(workload.id))))
    ]
    return min(lacks, key=lambda it: (not it.final, it.silent), default=None)


def _workloads(works: Iterable[ManifestWork]) -> list[Workload]:
    workloads = (it for work in works if not work.deleting for it in work.workloads)
    return sorted(workloads, key=lambda it: (it.position, it.id))


def _feedback(workload: Workload) -> _Feedback:
    return _Feedback((name.removeprefix(OUR_PREFIX), it) for name, it in workload.feedback or ())


def _lack(workload: Workload, before: Pods | None) -> Lack | None:
    seen = _feedback(workload)
    if silence := _silence(workload, seen):
        return Lack(silence, silent=True)
    if (judge := _JUDGES.get((workload.id.group, workload.id.kind))) is not None:
        wanted = 1 if is_job(workload.id) else seen.count("wanted")
        if not wanted and before and before.available and workload.replicas != 0:
            scaled = workload.id.kind != "DaemonSet"  # by someone else than its manifest
            return Lack(f"is scaled to no pods, but had {before.available}", silent=scaled)
        needed = _needed(wanted, workload, before)
        if needed and (lack := judge.lack(seen, needed)):
            return lack
    return next(_broken_rules(workload), None)


def _needed(wanted: int, workload: Workload, before: Pods | None) -> int:
    """Return how many pods must be available: as many as before, plus any that it adds."""
    declared, per_node = workload.replicas, workload.id.kind == "DaemonSet"
    if before is None or not before.wanted:
        return wanted - (wanted > 2) if per_node else min(wanted, declared or wanted)
    if per_node:  # the nodes that have left may all be healthy ones
        wanted = min(wanted, max(1, wanted - (before.wanted - before.available)))
    return min(wanted, before.available + max(0, (declared or 0) - before.wanted))


def _silence(workload: Workload, seen: _Feedback) -> str | None:
    if not seen.keys() & _EVERY_KIND.keys():
        return "has not reported its health yet"
    # One that has no digest is judged as it is.
    if workload.revision and seen.get("revision") != workload.revision:
        return "has not reported on this version yet"
    tells = rolls_out(workload.id) or "observed" in seen
    if tells and seen.count("observed") < seen.count("generation"):
        return "has not been seen by its controller yet"
    return None


def _broken_rules(workload: Workload) -> Iterator[Lack]:
    for name, status in workload.rules:
        if not status:
            yield Lack(f"has not reported on its rule {name} yet", silent=True)
        elif status == "Error":
            yield Lack(f"has a rule {name} that cannot be evaluated")
        elif (status == "True") != (name == "Ready"):
            yield Lack("is not Ready" if name == "Ready" else "is Degraded")
