from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.scenes.operator import HUB_NAMESPACE, add_deployment, set_available
from ocm_async.sandbox.waiting import eventually
from tests.envtest.operator.helpers import (
    PAUSED,
    add_klusterlet,
    agent_namespace,
    foreign_condition,
    stored,
    until_reason,
)

ONLY = "--controllers=klusterlet-status,clustermanager-status"
NAMESPACE = agent_namespace("k")
REGISTRATION, WORK = f"{NAMESPACE}/k-registration-agent", f"{NAMESPACE}/k-work-agent"


async def test_a_klusterlet_follows_its_deployments(hub, lab):
    await lab.start(hub, ONLY)
    await add_klusterlet(hub, "k")
    await until_reason(hub, "k", "Available", "GetDeploymentFailed")

    await add_deployment(hub, REGISTRATION, available=1)
    await add_deployment(hub, WORK, available=0, replicas=3)
    await until_reason(hub, "k", "WorkDesiredDegraded", "UnavailablePods")
    await until_reason(hub, "k", "Available", "NoAvailablePods")

    await set_available(hub, WORK, 3)
    found = await until_reason(hub, "k", "Available", "KlusterletAvailable")
    assert found.pop("lastTransitionTime").endswith("Z")
    assert found == {
        "type": "Available",
        "status": "True",
        "reason": "KlusterletAvailable",
        "message": "deployments are ready: k-registration-agent,k-work-agent",
        "observedGeneration": 1,
    }

    await hub.delete("Deployment", REGISTRATION)
    await until_reason(hub, "k", "RegistrationDesiredDegraded", "GetDeploymentFailed")


async def test_every_mode_is_woken_from_its_own_namespace(hub, lab):
    await lab.start(hub, ONLY)
    agents = {
        "Singleton": [f"{agent_namespace('singleton')}/singleton-agent"],
        "SingletonHosted": ["singletonhosted/singletonhosted-agent"],
        "Hosted": ["hosted/hosted-registration-agent", "hosted/hosted-work-agent"],
        "Detached": ["detached/detached-registration-agent", "detached/detached-work-agent"],
    }
    for mode, refs in agents.items():
        await add_klusterlet(hub, mode.lower(), mode=mode)
        await until_reason(hub, mode.lower(), "Available", "GetDeploymentFailed")
        for ref in refs:
            await add_deployment(hub, ref, available=1)
        await until_reason(hub, mode.lower(), "Available", "KlusterletAvailable")

    await hub.patch("Klusterlet", "hosted", {"spec": {"deployOption": {"mode": "Default"}}})
    moved = await until_reason(hub, "hosted", "Available", "GetDeploymentFailed")
    assert moved["observedGeneration"] == 2
    assert f'"{agent_namespace("hosted")}"' in moved["message"]


async def test_a_cluster_manager_follows_its_deployments_in_both_modes(hub, lab):
    await lab.start(hub, ONLY)
    for name, mode, namespace in (("a", "Default", HUB_NAMESPACE), ("b", "Hosted", "b")):

        async def until(component, reason, name=name):
            return await until_reason(
                hub, name, f"Hub{component}Degraded", reason, "ClusterManager"
            )

        await hub.ensure_namespace(namespace)
        await hub.create("ClusterManager", name, spec={"deployOption": {"mode": mode}})
        await until("Registration", "GetRegistrationDeploymentFailed")
        await until("Placement", "GetPlacementDeploymentFailed")

        await add_deployment(hub, f"{namespace}/{name}-registration-controller", available=1)
        late = [
            f"{namespace}/{name}-{it}" for it in ("registration-webhook", "placement-controller")
        ]
        for ref in late:
            await add_deployment(hub, ref, available=0)
        await until("Placement", "UnavailablePlacementPod")
        assert "webhook" in (await until("Registration", "UnavailableRegistrationPod"))["message"]

        await set_available(hub, late[0], 1)
        assert (await until("Registration", "RegistrationFunctional"))["status"] == "False"
        await set_available(hub, late[1], 1)
        assert (await until("Placement", "PlacementFunctional"))["status"] == "False"


async def test_the_rest_of_the_status_survives_even_a_concurrent_write(hub, lab):
    await add_klusterlet(hub, "k")
    proxy = await lab.proxy(hub)
    held = proxy.hang("PATCH .*/status$", times=1)
    operator = await lab.start(hub, ONLY, proxy=proxy, wait=False)
    await eventually(lambda: held.hits)
    theirs = [foreign_condition("Progressing"), foreign_condition("Applied", observedGeneration=1)]
    related = [{"group": "", "version": "v1", "resource": "r", "namespace": "n", "name": "x"}]
    rest = {"observedGeneration": 1, "relatedResources": related}
    await hub.patch_status("Klusterlet", "k", {"conditions": theirs, **rest})

    held.end()
    await until_reason(hub, "k", "Available", "GetDeploymentFailed")
    await operator.idle()

    status = (await hub.get("Klusterlet", "k"))["status"]
    assert status.pop("conditions")[:-3] == theirs
    assert status == rest
    refused, *_, accepted = proxy.writes()
    assert (refused.status, accepted.status) == (409, 200)
    assert accepted.body["metadata"].keys() == {"uid", "resourceVersion"}
    assert accepted.body["status"].keys() == {"conditions"}


async def test_nothing_is_sent_for_a_restart_a_stranger_or_a_status_write(hub, lab):
    await add_klusterlet(hub, "k")
    await add_deployment(hub, REGISTRATION, available=1)
    await (await lab.start(hub, ONLY)).stop()
    operator = await lab.start(hub, ONLY)
    reconciles = operator.metric("controller_runtime_reconcile_total")

    await add_deployment(hub, f"{NAMESPACE}/web", available=1)
    await add_deployment(hub, "default/k-work-agent", available=1)
    await hub.annotate("Deployment", REGISTRATION, {"note": "x"})
    await hub.patch_status("Klusterlet", "k", {"conditions": [foreign_condition("Available")]})
    await operator.idle()

    assert operator.metric("controller_runtime_reconcile_total") == reconciles > 0
    assert not operator.proxy.writes()


async def test_the_resync_repairs_a_condition_that_was_overwritten(hub, lab):
    await add_klusterlet(hub, "k")
    await lab.start(hub, ONLY, "--resync-period=0.2")

    await hub.patch_status("Klusterlet", "k", {"conditions": [foreign_condition("Available")]})

    found = await until_reason(hub, "k", "Available", "GetDeploymentFailed")
    assert found["status"] == "False"


async def test_deployments_that_cannot_be_listed_are_not_reported_as_absent(hub, lab):
    await add_klusterlet(hub, "k")
    for ref in (REGISTRATION, WORK):
        await add_deployment(hub, ref, available=1)
    proxy = await lab.proxy(hub)
    proxy.fail("LIST .*/deployments$", 500, times=2)

    await lab.start(hub, ONLY, proxy=proxy)

    (write,) = proxy.writes()
    assert condition(write.body, "Available")["status"] == "True"


async def test_a_pause_holds_conditions_back_and_a_deletion_does_not(hub, lab):
    await add_klusterlet(hub, "k")
    metadata = {"finalizers": ["example.com/hold"], "annotations": {PAUSED: "true"}}
    await hub.patch("Klusterlet", "k", {"metadata": metadata})
    await hub.delete("Klusterlet", "k")
    await lab.start(hub, ONLY)
    assert not await stored(hub, "k", "Available")

    await hub.annotate("Klusterlet", "k", {PAUSED: None})

    await until_reason(hub, "k", "Available", "GetDeploymentFailed")


async def test_secrets_and_configmaps_are_only_ever_asked_for_by_name(hub, lab):
    operator = await lab.start(hub, "--controllers=operator")

    selectors = {
        seen.query.get("fieldSelector", "").removeprefix("metadata.name=")
        for seen in operator.proxy.seen("(LIST|WATCH) .*/(secrets|configmaps)$")
    }

    assert selectors == {
        *("bootstrap-hub-kubeconfig", "hub-kubeconfig-secret", "external-managed-kubeconfig"),
        *(f"{webhook}-webhook-serving-cert" for webhook in ("registration", "work", "addon")),
        *("signer-secret", "ca-bundle-configmap"),
    }
