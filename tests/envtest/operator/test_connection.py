"""The Klusterlets live on the control plane `hub`. The hub that they join is `second`."""

import socket

import yaml

from ocm_async.operator.klusterlet import hub_rights
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.access import grant
from tests.envtest.operator.helpers import (
    BOOTSTRAP_SECRET,
    DEGRADED,
    HUB_SECRET,
    MANAGED_SECRET,
    READY,
    add_klusterlet,
    agent_namespace,
    checker,
    foreign_condition,
    plan,
    put_secret,
    stored,
    until_reason,
)

NAMESPACE = agent_namespace("k")
REVIEW = "POST .*/selfsubjectaccessreviews$"
WORKING = "HubConnectionFunctional"
NO_SECRETS = "BootstrapSecretMissing,HubKubeConfigSecretMissing"
HUB_FAILS = "BootstrapSecretMissing,HubKubeConfigError"


def as_admin(cluster, server=None):
    return cluster.plane.kubeconfig_text(cluster.plane.token, server)


async def test_a_cluster_joins_step_by_step_as_an_agent_does(hub, second, lab):
    await lab.start(hub, controllers=checker(recheck_period=0.2))
    await add_klusterlet(hub, "k", cluster_name="")
    await until_reason(hub, "k", DEGRADED, NO_SECRETS)

    async def after(secret, content, hub_reason):
        await put_secret(hub, f"{NAMESPACE}/{secret}", content)
        return await until_reason(hub, "k", DEGRADED, f"BootstrapSecretFunctional,{hub_reason}")

    bootstrap = second.plane.kubeconfig_text(await grant(second, hub_rights.to_bootstrap()))
    await after(BOOTSTRAP_SECRET, bootstrap, "HubKubeConfigSecretMissing")
    await after(HUB_SECRET, {"agent-name": "a"}, "HubKubeConfigMissing")
    own = yaml.safe_load(bootstrap)
    own["users"][0]["user"] = {"client-certificate": "tls.crt", "client-key": "tls.key"}
    certificate, key = (path.read_text() for path in second.plane.authority.issue("agent-of-c1"))
    issued = {"kubeconfig": yaml.safe_dump(own), "tls.crt": certificate, "tls.key": key}
    await after(HUB_SECRET, issued, "ClusterNameMissing")
    waiting = await after(HUB_SECRET, {"cluster-name": "c1"}, "HubKubeConfigUnauthorized")
    assert waiting["message"] == (
        f"Bootstrap secret {NAMESPACE}/{BOOTSTRAP_SECRET} to apiserver {second.plane.url} is "
        "configured correctly\nOperation for resource &ResourceAttributes{Namespace:,Verb:get,"
        "Group:certificates.k8s.io,Version:,Resource:certificatesigningrequests,Subresource:,"
        "Name:,FieldSelector:nil,LabelSelector:nil,} is not allowed with hub config secret "
        f'"{NAMESPACE}"/"{HUB_SECRET}" to apiserver {second.plane.url}'
    )

    # Acceptance changes nothing on the Klusterlet's cluster, so only the recheck can see it.
    await second.create(
        "ClusterRoleBinding",
        "accepted",
        roleRef={"kind": "ClusterRole", "name": "cluster-admin"},
        subjects=[{"kind": "User", "name": "agent-of-c1"}],
    )
    joined = await until_reason(hub, "k", DEGRADED, WORKING)
    assert (joined["status"], joined["observedGeneration"]) == ("False", 1)
    assert not await stored(hub, "k", READY)


async def test_working_credentials_need_the_listed_rights_and_no_bootstrap_check(hub, second, lab):
    remote, rights = await lab.proxy(second), hub_rights.to_run("c1")
    working = second.plane.kubeconfig_text(await grant(second, rights), remote.url)
    await add_klusterlet(hub, "k", {HUB_SECRET: working, BOOTSTRAP_SECRET: working})

    await lab.start(hub, controllers=checker())

    assert (await stored(hub, "k", DEGRADED))["message"] == (
        f"Hub kubeconfig secret {NAMESPACE}/{HUB_SECRET} to apiserver {remote.url} is working"
    )
    asked = [seen.body["spec"]["resourceAttributes"] for seen in remote.requests]
    assert asked == [right.attributes() for right in rights]


async def test_unauthorised_credentials_stop_at_the_first_denial(hub, second, lab):
    remote = await lab.proxy(second)
    rights = [right for right in hub_rights.to_run("c1") if right.resource != "leases"]
    limited = second.plane.kubeconfig_text(await grant(second, rights), remote.url)
    await add_klusterlet(hub, "k", {HUB_SECRET: limited, BOOTSTRAP_SECRET: limited})

    await lab.start(hub, controllers=checker())

    found = await stored(hub, "k", DEGRADED)
    assert found["reason"] == "BootstrapSecretUnauthorized,HubKubeConfigUnauthorized"
    bootstrap, own = found["message"].split("\n")
    assert "Verb:create,Group:cluster.open-cluster-management.io" in bootstrap
    assert "{Namespace:c1,Verb:get,Group:coordination.k8s.io" in own
    assert len(remote.requests) == 11 + 1


async def test_rejected_untrusted_and_unreachable_hubs_each_name_their_cause(hub, second, lab):
    silent = await lab.proxy(second)
    silent.hang(REVIEW)
    await add_klusterlet(hub, "silent", {HUB_SECRET: as_admin(second, silent.url)})
    impatient = await lab.start(hub, controllers=checker(request_timeout=0.2))
    assert (await stored(hub, "silent", DEGRADED))["message"].endswith("gave no answer in 0.2 s")
    await impatient.stop()
    await hub.delete("Klusterlet", "silent")

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        causes = {
            "Unauthorized": second.plane.kubeconfig_text("expired-token"),
            "its certificate is not trusted": as_admin(hub, second.plane.url),
            "connection refused": as_admin(second, f"https://127.0.0.1:{closed.getsockname()[1]}"),
        }
        for index, content in enumerate(causes.values()):
            await add_klusterlet(hub, f"k{index}", {HUB_SECRET: content, BOOTSTRAP_SECRET: content})
        operator = await lab.start(hub, controllers=checker())

    for index, cause in enumerate(causes):
        found = await stored(hub, f"k{index}", DEGRADED)
        assert found["reason"] == "BootstrapSecretError,HubKubeConfigError"
        assert [cause in line for line in found["message"].split("\n")] == [True, True]
    assert (await operator.fetch("/readyz"))[0] == 200


async def test_hubs_that_hang_delay_only_their_own_klusterlets(hub, second, lab):
    slow = await lab.proxy(second)
    held = slow.hang(REVIEW)
    await lab.start(hub, "--workers=1", controllers=checker())
    for name in ("slow1", "slow2", "slow3"):
        await add_klusterlet(hub, name, {HUB_SECRET: as_admin(second, slow.url)})
    await eventually(lambda: held.hits == 3)

    await add_klusterlet(hub, "k", {HUB_SECRET: as_admin(second)})

    await until_reason(hub, "k", DEGRADED, WORKING)
    assert not await stored(hub, "slow1", DEGRADED)
    held.end()
    await until_reason(hub, "slow1", DEGRADED, WORKING)


async def test_a_result_that_went_out_of_date_during_the_check_is_never_written(hub, second, lab):
    slow = await lab.proxy(second)
    held = slow.hang(REVIEW)
    operator = await lab.start(hub, controllers=checker())
    await add_klusterlet(hub, "k", {HUB_SECRET: as_admin(second, slow.url)})
    await eventually(lambda: held.hits)

    await put_secret(hub, f"{NAMESPACE}/{HUB_SECRET}", "{}")
    await add_klusterlet(hub, "marker", {HUB_SECRET: "{}"})  # the same watch delivers it later
    await until_reason(hub, "marker", DEGRADED, HUB_FAILS)
    held.end()

    await until_reason(hub, "k", DEGRADED, HUB_FAILS)
    await operator.idle()
    assert len(operator.proxy.seen("PATCH .*/k/status")) == len(slow.requests) == 1


async def test_neither_a_lagging_watch_nor_a_failed_read_reports_a_missing_secret(hub, second, lab):
    operator = await lab.start(hub, controllers=checker())
    proxy = operator.proxy
    proxy.fail(f"GET .*/{HUB_SECRET}$", 500, times=1)

    with proxy.delaying_watches("WATCH .*/secrets$"):
        await add_klusterlet(hub, "k", {HUB_SECRET: as_admin(second)})
        await eventually(lambda: 200 in [it.status for it in proxy.seen(f"GET .*/{HUB_SECRET}$")])

    await until_reason(hub, "k", DEGRADED, WORKING)
    assert len(proxy.writes()) == 1


async def test_with_multiple_hubs_a_failure_replaces_working(hub, second, lab):
    gates = {"featureGates": [{"feature": "MultipleHubs", "mode": "Enable"}]}
    await add_klusterlet(hub, "k", {HUB_SECRET: as_admin(second)}, registrationConfiguration=gates)
    await lab.start(hub, controllers=checker())
    assert (await stored(hub, "k", DEGRADED))["reason"] == WORKING

    await hub.delete("Secret", f"{NAMESPACE}/{HUB_SECRET}")

    found = await until_reason(hub, "k", DEGRADED, "HubKubeConfigSecretMissing")
    assert found["status"] == "True"
    assert "ootstrap" not in found["message"]


async def test_upstreams_wording_stands_until_the_cause_changes(hub, second, lab):
    remote = await lab.proxy(second)
    fault = remote.fail(REVIEW, 500, message="first cause")
    await add_klusterlet(hub, "k", {HUB_SECRET: as_admin(second, remote.url)})
    theirs = foreign_condition(DEGRADED, reason=HUB_FAILS, observedGeneration=1)

    async def until_told(text):
        async def told():
            return (await stored(hub, "k", DEGRADED))["message"].endswith(text)

        await eventually(told, text)

    # What was stored before a start may tell of a cause that is long gone.
    await hub.patch_status("Klusterlet", "k", {"conditions": [theirs]})
    await lab.start(hub, controllers=checker(recheck_period=0.1), wait=False)
    await until_told("first cause")

    await hub.patch_status("Klusterlet", "k", {"conditions": [theirs]})
    checks = fault.hits
    await eventually(lambda: fault.hits > checks + 3)
    assert await stored(hub, "k", DEGRADED) == theirs

    remote.fail(REVIEW, 500, message="second cause")
    fault.end()
    await until_told("second cause")


async def test_a_failed_status_write_is_retried(hub, second, lab):
    operator = await lab.start(hub, controllers=checker())
    failing = operator.proxy.fail("PATCH .*/status$", 500, times=2)

    await add_klusterlet(hub, "k", {HUB_SECRET: as_admin(second)})

    await until_reason(hub, "k", DEGRADED, WORKING)
    assert failing.hits == 2


async def test_hosted_modes_are_ready_once_their_kubeconfig_loads(hub, second, lab):
    managed = await lab.proxy(second)
    await lab.start(hub, "--controllers=klusterlet-connection")
    for mode in ("Hosted", "SingletonHosted", "Detached"):
        name = mode.lower()
        await add_klusterlet(hub, name, mode=mode)
        absent = await until_reason(hub, name, READY, "KlusterletPrepareFailed")
        assert absent["message"].endswith(f'secrets "{MANAGED_SECRET}" not found')

        secret = await put_secret(hub, f"{name}/{MANAGED_SECRET}", as_admin(second, managed.url))

        ready = await until_reason(hub, name, READY, "KlusterletPrepared")
        assert ready["message"].endswith(f"created at: {secret['metadata']['creationTimestamp']}")
        assert "observedGeneration" not in ready
        await until_reason(hub, name, DEGRADED, NO_SECRETS)
    assert not managed.requests


async def test_plan_asks_the_hub_and_writes_nothing(hub, second):
    secrets = dict.fromkeys((HUB_SECRET, MANAGED_SECRET), as_admin(second))
    await add_klusterlet(hub, "k", secrets, mode="Hosted")

    planned = await plan(hub, checker())

    assert [change["reason"] for change in planned["changes"]] == [
        "ReadyToApply is True (KlusterletPrepared)",
        "HubConnectionDegraded is False (HubConnectionFunctional)",
    ]
    assert second.plane.token not in str(planned)
    assert "status" not in await hub.get("Klusterlet", "k")
