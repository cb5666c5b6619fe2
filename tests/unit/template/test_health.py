from dataclasses import replace

import pytest

from ocm_async.addons.model.health import unfinished_rollout
from ocm_async.addons.render import conditions
from ocm_async.apis.addon import HOSTING_CLUSTER, ManagedClusterAddOn
from ocm_async.apis.work import REVISION
from tests.unit.template.samples import config_map, rendering, work, work_status, workload

ADDON = ManagedClusterAddOn(namespace="east", name="hello")
AGENT, NODES, IDLE = workload(), workload("DaemonSet", "nodes"), workload(name="idle", replicas=0)
RENDERED = rendering(NODES, AGENT, IDLE)
UNAVAILABLE = "False ProbeUnavailable Probe addon unavailable with err "
AVAILABLE = "True ProbeAvailable hello add-on is available."


def told(condition):
    return f"{condition.status} {condition.reason} {condition.message}"


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ({"available": None}, "Unknown WorkNotApplied Addon manifestWork is not applied yet"),
        ({"available": "False"}, "False WorkNotApplied Available is False"),
        ({"available": "Unknown"}, "Unknown NoProbeResult Probe results are not returned"),
        ({"feedback": [(IDLE, {"Replicas": 1})]}, "Unknown NoProbeResult"),
        ({"feedback": [(AGENT, {"AvailableReplicas": 1})]}, f"{UNAVAILABLE}readyReplica is not"),
        ({"feedback": [(AGENT, {"ReadyReplicas": "1"})]}, f"{UNAVAILABLE}readyReplica is not"),
        (
            {"feedback": [(AGENT, {"ReadyReplicas": 1})]},
            f"{UNAVAILABLE}desiredNumberReplicas is not",
        ),
        (
            {
                "feedback": [
                    (AGENT, {"Replicas": 1}),
                    (NODES, {"NumberReady": 2, "DesiredNumberScheduled": 3}),
                ]
            },
            f"{UNAVAILABLE}desiredNumberReplicas is 3 but readyReplica is 2 "
            "for daemonsets agents/nodes",
        ),
        ({"feedback": [(AGENT, {"ReadyReplicas": 1, "Replicas": 3})]}, AVAILABLE),
        ({"feedback": [(AGENT, {"ReadyReplicas": 0, "Replicas": 0})]}, AVAILABLE),
    ],
)
def test_availability(status, expected):
    found = conditions.availability(ADDON, [work(RENDERED, work_status(**status))])
    assert told(found).startswith(expected)


def test_availability_without_works_or_workloads():
    plain = work(rendering(config_map(), workload(replicas="2")), work_status())
    assert told(conditions.availability(ADDON, [plain])) == AVAILABLE
    hosted = replace(ADDON, annotations={HOSTING_CLUSTER: "host"})
    for found in (conditions.availability(ADDON, []), conditions.availability(hosted, [plain])):
        assert told(found) == "Unknown WorkNotFound Addon manifestWork is not found"


def test_the_worst_work_says_whether_the_addon_is_applied():
    def applied(stored, *statuses):
        works = [work(RENDERED, work_status(applied=it)) for it in statuses]
        return conditions.with_applied(stored, works)

    [good], [bad] = applied((), "True", "True"), applied((), "True", "Unknown", None)
    assert told(good) == "True AddonManifestApplied manifests of addon are applied successfully"
    assert told(bad) == "False AddonManifestAppliedFailed failed to apply the manifests of addon"
    assert applied((good,), "True", None) == (good,)
    assert applied((bad,), "True", None) == ()


def gated(body, seen, revision_of=None, **options):
    """A work whose agent has read `seen` from the workload, as `revision_of` rendered it."""
    [reported] = rendering(revision_of or body, gated=True, **options).manifests
    revision = reported.body["metadata"].get("annotations", {}).get(REVISION, "other")
    seen = {"revision": revision, "generation": 2, "observed": 2} | seen
    feedback = [(body, {f"ocm-async.io/{name}": value for name, value in seen.items()})]
    return work(rendering(body, gated=True, **options), work_status(feedback=feedback))


DONE = {"wanted": 2, "replicas": 2, "updated": 2, "available": 2, "ready": 2}
LATE = {"progress": "ProgressDeadlineExceeded"}


@pytest.mark.parametrize(
    ("kind", "seen", "lack"),
    [
        ("Deployment", DONE, None),
        ("Deployment", {"wanted": 0}, None),
        ("Deployment", DONE | {"observed": 1}, "has not been seen by its controller yet"),
        ("Deployment", DONE | {"updated": 1}, "has 1 of 2 replicas updated"),
        ("Deployment", DONE | {"replicas": 3}, "still runs 1 old replica"),  # and that one is ready
        ("Deployment", DONE | {"available": 0}, "has 0 of 2 updated replicas available"),
        ("Deployment", DONE | LATE, "is past its progress deadline"),
        ("DaemonSet", DONE, None),
        ("DaemonSet", DONE | {"updated": 1}, "has 1 of 2 pods updated"),
        ("DaemonSet", DONE | {"updated": 1, "strategy": "OnDelete"}, None),
        ("DaemonSet", DONE | {"available": 1}, "has 1 of 2 pods available"),
        ("StatefulSet", DONE | {"current": "b", "update": "b"}, None),
        ("Deployment", DONE | {"available": None}, "has 0 of 2 updated replicas available"),
        ("StatefulSet", DONE | {"updated": 1, "update": "b", "strategy": "OnDelete"}, None),
        ("StatefulSet", DONE | {"ready": 1}, "has 1 of 2 pods ready"),
        ("StatefulSet", DONE | {"updated": 1, "update": "b"}, "has 1 of 2 pods updated"),
        ("StatefulSet", DONE | {"updated": 1, "update": "b", "partition": 1}, None),
        ("StatefulSet", DONE | {"updated": 1, "partition": 0}, "has 1 of 2 pods updated"),
    ],
)
def test_a_rollout_is_judged_as_kubectl_does(kind, seen, lack):
    record = gated(workload(kind), seen)
    assert unfinished_rollout([record]) == (lack and f"{kind} agents/agent {lack}")
    # A watcher hears only of a record that differs.
    assert lack is None or record != gated(workload(kind), DONE)


def test_the_previous_versions_healthy_numbers_do_not_count():
    stale = gated(workload(container={"image": "agent:2"}), DONE, revision_of=AGENT)
    assert stale.ready
    assert unfinished_rollout([stale]).endswith("has not reported on this version yet")


def test_a_work_that_does_not_ask_or_is_not_answered_is_not_healthy():
    ready = work_status(feedback=[(AGENT, {"Replicas": 1, "ReadyReplicas": 1})])
    assert "has not been asked" in unfinished_rollout([work(rendering(AGENT), ready)])
    assert "not reported" in unfinished_rollout([work(rendering(AGENT, gated=True), ready)])
    assert unfinished_rollout([work(rendering(config_map()), work_status())]) is None


def test_a_templates_own_configs_do_not_blind_the_gate():
    def covering(resource, **config):
        identifier = {"group": "apps", "resource": resource, "namespace": "*", "name": "*"}
        return [{"resourceIdentifier": identifier, **config}]

    once = covering("deployments", updateStrategy={"type": "CreateOnly"})
    assert unfinished_rollout([gated(AGENT, DONE, configs=once)]) is None
    assert unfinished_rollout([gated(AGENT, DONE | {"updated": 0}, configs=once)])
    asking = covering("statefulsets", feedbackRules=[{"type": "WellKnownStatus"}])
    assert unfinished_rollout([gated(workload("StatefulSet"), DONE, configs=asking)]) is None
