"""CSRs, created under the names that clusters' agents have on a hub."""

import pytest
from cryptography import x509

from ocm_async.apis.addon import GROUP
from ocm_async.pki.signing import issued_by
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.waiting import eventually
from tests.envtest.registration.agents import CSR, CUSTOM, HOME, add_authority, ask, until_signed
from tests.envtest.registration.world import (
    FLEET_GROUP,
    MCA,
    add_template,
    admit,
    client,
    group_of,
    install,
    let_manager_read,
    signer,
)

pytestmark = pytest.mark.filterwarnings("ignore:Attribute's length must be")


async def until_told(hub, name, words):
    async def told():
        events = [it for it in await hub.all("Event") if it["involvedObject"].get("name") == name]
        return any(words in event["message"] for event in events)

    await eventually(told, f"an Event on {name} with {words!r}")


async def test_a_csr_that_came_before_its_template_is_approved_despite_a_failed_write(hub, start):
    await install(hub, "c1")
    await ask(hub, "addon-c1", "c1")
    operator = await start(hub)
    assert operator.proxy.writes() == []
    operator.proxy.fail("PATCH .*/approval", 500, times=1)

    await admit(hub, "c1", await add_template(hub, "v1", client()))

    csr = await hub.until(CSR, "addon-c1", lambda it: condition(it, "Approved"))
    assert condition(csr, "Approved")["reason"] == "AutoApprovedByHubCSRApprovingController"
    await operator.idle()
    assert [it.status for it in operator.proxy.seen("PATCH /apis/certificates")] == [500, 200]
    assert "certificate" not in csr["status"]  # Kubernetes signs it


async def test_only_a_clusters_request_for_its_own_agent_is_approved(hub, start):
    issuer = await add_authority(hub, "ca")
    await let_manager_read(hub, "secrets", HOME)
    await install(hub, "cluster1", await add_template(hub, "v1", client(), signer(CUSTOM, "ca")))
    pending = {
        "addon-group": ({"groups": ["team"]}, "its subject is not"),
        "addon-requester": ({"by": "cluster10"}, "not requested by the agent of cluster cluster1"),
        "addon-custom-requester": ({"signer_name": CUSTOM, "by": "cluster10"}, "not requested by"),
        "addon-subject": ({"signer_name": CUSTOM, "user": "someone"}, "its subject is not"),
        "addon-host": (
            {"signer_name": CUSTOM, "names": [x509.DNSName("example.com")]},
            "a name besides",
        ),
        "addon-signer": ({"signer_name": "example.com/other"}, "does not name its signer"),
    }
    for name, (options, _) in pending.items():
        await ask(hub, name, "cluster1", **options)

    await start(hub)

    for name, (_, reason) in pending.items():
        await until_told(hub, name, reason)
        assert (await hub.get(CSR, name))["status"] == {}

    by_hand = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
    await hub.client.patch(f"{await hub.path(CSR, 'addon-host')}/approval", by_hand)
    assert issued_by(await until_signed(hub, "addon-host"), issuer)


async def test_a_cluster_with_a_template_of_its_own_gets_its_certificate_from_that_signer(
    hub, start
):
    usual, special = await add_authority(hub, "usual", "rsa"), await add_authority(hub, "special")
    await let_manager_read(hub, "secrets", HOME)
    default = await add_template(hub, "default", signer(CUSTOM, "usual"))
    other = await add_template(hub, "other", signer("example.com/special", "special"))
    kind = {"group": GROUP, "resource": "addontemplates"}
    supported = [kind | {"defaultConfig": {"name": "default"}}]
    await hub.create("ClusterManagementAddOn", "logs", spec={"supportedConfigs": supported})
    await install(hub, "c1", default)
    await install(hub, "c2", other)
    await hub.patch(MCA, "c2/logs", {"spec": {"configs": [kind | {"name": "other"}]}})
    operator = await start(hub)
    operator.proxy.requests.clear()

    await ask(hub, "addon-c1", "c1", CUSTOM)
    await ask(hub, "addon-c2", "c2", "example.com/special")

    assert issued_by(await until_signed(hub, "addon-c1"), usual)
    assert issued_by(await until_signed(hub, "addon-c2"), special)
    await operator.idle()
    endpoints = sorted(it.path.rpartition("/")[2] for it in operator.proxy.writes())
    assert endpoints == ["approval", "approval", "status", "status"]


async def test_a_ca_that_we_cannot_use_is_told_and_tried_again(hub, start):
    await install(hub, "c1", await add_template(hub, "v1", signer(CUSTOM, "ca")))
    await ask(hub, "addon-c1", "c1", CUSTOM)

    await start(hub, wait=False)

    await until_told(hub, "addon-c1", 'addon-manager-controller-sa" cannot get resource "secrets"')
    await let_manager_read(hub, "secrets", HOME)
    await until_told(hub, "addon-c1", f"Secret {HOME}/ca, does not exist")
    issuer = await add_authority(hub, "ca")
    assert issued_by(await until_signed(hub, "addon-c1"), issuer)


async def test_a_dry_run_signs_nothing_and_a_paused_addon_gets_no_approval(hub, start):
    await add_authority(hub, "ca")
    await let_manager_read(hub, "secrets", HOME)
    await install(hub, "c1", await add_template(hub, "v1", signer(CUSTOM, "ca")))
    await ask(hub, "addon-c1", "c1", CUSTOM)
    await ask(hub, "addon-approved", "c1", CUSTOM)
    by_hand = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
    await hub.client.patch(f"{await hub.path(CSR, 'addon-approved')}/approval", by_hand)

    dry = await start(hub, "--dry-run")
    assert dry.proxy.writes() == dry.proxy.seen("GET .*/secrets") == []
    await dry.stop()

    await hub.annotate(MCA, "c1/logs", {"ocm-async.io/paused": "true"})
    assert (await start(hub)).proxy.writes() == []
    await hub.annotate(MCA, "c1/logs", {"ocm-async.io/paused": None})
    for name in ("addon-c1", "addon-approved"):
        await until_signed(hub, name)


async def test_a_missing_user_may_be_filled_in_as_each_klusterlet_does_it(hub, start):
    issuer = await add_authority(hub, "ca")
    await let_manager_read(hub, "secrets", HOME)
    subject = {"groups": [group_of("c1"), FLEET_GROUP]}
    await install(hub, "c1", await add_template(hub, "v1", signer(CUSTOM, "ca", subject=subject)))
    users = {
        "addon-v1-2": f"{group_of('c1')}:agent:x7k2",
        "addon-v1-3": f"{group_of('c1')}:agent:logs",
        "addon-other-cluster": f"{group_of('c2')}:agent:x7k2",
    }
    for name, user in users.items():
        await ask(hub, name, "c1", CUSTOM, user=user)

    await start(hub)

    for name in ("addon-v1-2", "addon-v1-3"):
        assert issued_by(await until_signed(hub, name), issuer)
    await until_told(hub, "addon-other-cluster", "its subject is not")
