"""Whether an add-on's workloads have finished rolling out, as `kubectl rollout status` judges it.

A work can say that it is applied and available beside the previous version's healthy numbers,
since its agent reads the status apart from applying. So each workload carries a digest of itself in
an annotation, and its numbers count only if they come back together with that digest.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.apis.work import REVISION, ManifestWork, Workload
from ocm_async.apis.work_spec import ManifestId
from ocm_async.kube.resource import Json


class _Feedback(dict[str, int | str]):
    def count(self, name: str) -> int:
        """Kubernetes leaves out a count of zero."""
        value = self.get(name)
        return value if isinstance(value, int) else 0


def _deployment(seen: _Feedback) -> str | None:
    wanted, updated = seen.count("wanted"), seen.count("updated")
    late = ", past its progress deadline" * (seen.get("progress") == "ProgressDeadlineExceeded")
    if updated < wanted:
        return f"has {updated} of {wanted} replicas updated{late}"
    if (old := seen.count("replicas") - updated) > 0:
        return f"still runs {old} old {'replica' if old == 1 else 'replicas'}{late}"
    if (available := seen.count("available")) < updated:
        return f"has {available} of {updated} updated replicas available{late}"
    return "is past its progress deadline" if late else None


def _daemon_set(seen: _Feedback) -> str | None:
    wanted = seen.count("wanted")
    if seen.get("strategy") != "OnDelete" and (updated := seen.count("updated")) < wanted:
        return f"has {updated} of {wanted} pods updated"
    if (available := seen.count("available")) < wanted:
        return f"has {available} of {wanted} pods available"
    return None


def _stateful_set(seen: _Feedback) -> str | None:
    wanted, updated = seen.count("wanted"), seen.count("updated")
    if (ready := seen.count("ready")) < wanted:
        return f"has {ready} of {wanted} pods ready"
    if seen.get("strategy") == "OnDelete":
        return None
    if "partition" in seen:
        due = wanted - seen.count("partition")
        return f"has {updated} of {due} pods updated" if updated < due else None
    finished = seen.get("current") == seen.get("update")
    return None if finished else f"has {updated} of {wanted} pods updated"


class _Judge(NamedTuple):
    lack: Callable[[_Feedback], str | None]
    paths: dict[str, str]


_EVERY_KIND = {
    "revision": ".metadata.annotations." + REVISION.replace(".", r"\."),
    "generation": ".metadata.generation",
    "observed": ".status.observedGeneration",
}
_JUDGES = {
    "Deployment": _Judge(
        _deployment,
        {
            "wanted": ".spec.replicas",
            "replicas": ".status.replicas",
            "updated": ".status.updatedReplicas",
            "available": ".status.availableReplicas",
            "progress": '.status.conditions[?(@.type=="Progressing")].reason',
        },
    ),
    "DaemonSet": _Judge(
        _daemon_set,
        {
            "strategy": ".spec.updateStrategy.type",
            "wanted": ".status.desiredNumberScheduled",
            "updated": ".status.updatedNumberScheduled",
            "available": ".status.numberAvailable",
        },
    ),
    "StatefulSet": _Judge(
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
}


def rolls_out(manifest: ManifestId) -> bool:
    return manifest.group == "apps" and manifest.kind in _JUDGES


def rollout_feedback_rule(kind: str) -> Json:
    """What a work must ask about a workload of this kind, for `unfinished_rollout` to judge it."""
    paths = _EVERY_KIND | _JUDGES[kind].paths
    named = [{"name": OUR_PREFIX + name, "path": path} for name, path in paths.items()]
    return {"type": "JSONPaths", "jsonPaths": named}


def unfinished_rollout(works: Sequence[ManifestWork]) -> str | None:
    """The first workload that does not yet run what its work holds, and what it lacks.

    Whether the works hold the wanted version, and are applied, is for the caller to know.
    """
    for workload in _rolling(works):
        if lack := _silence(workload) or _lack(workload):
            return f"{workload.id} {lack}"
    return None


def shows_failure(works: Sequence[ManifestWork]) -> bool:
    """Whether a workload has said that it lacks something. Silence is no evidence."""
    return any(_lack(it) for it in _rolling(works) if not _silence(it))


def _rolling(works: Sequence[ManifestWork]) -> list[Workload]:
    workloads = (it for work in works if not work.deleting for it in work.workloads)
    return sorted((it for it in workloads if rolls_out(it.id)), key=lambda it: (it.position, it.id))


def _feedback(workload: Workload) -> _Feedback:
    return _Feedback((name.removeprefix(OUR_PREFIX), it) for name, it in workload.feedback or ())


def _silence(workload: Workload) -> str | None:
    if not workload.asks_revision:
        return "has not been asked for its health yet"
    seen = _feedback(workload)
    if not seen.count("generation"):
        return "has not reported its health yet"
    # One that its agent never updates has no revision, and is judged as it is.
    if workload.revision and seen.get("revision") != workload.revision:
        return "has not reported on this version yet"
    if seen.count("observed") < seen.count("generation"):
        return "has not been seen by its controller yet"
    return None


def _lack(workload: Workload) -> str | None:
    return _JUDGES[workload.id.kind].lack(_feedback(workload))
