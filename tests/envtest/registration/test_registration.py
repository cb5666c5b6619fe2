"""The status of an add-on, and the bindings in its own cluster's namespace."""

from ocm_async.apis.addon import GROUP
from ocm_async.apis.addon_v1alpha1 import HUB_CLIENT_SIGNER as HUB_CLIENT
from ocm_async.apis.rbac import RBAC
from ocm_async.sandbox import fleet, rollouts
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.waiting import eventually
from tests.envtest.registration.world import (
    BINDING,
    FLEET_GROUP,
    LABELS,
    MCA,
    add_role,
    add_template,
    admit,
    agent_may_read,
    applied,
    client,
    group_of,
    install,
    let_manager_read,
    own,
    shared,
    signer,
    subjects,
    token_user_of,
    until_applied,
    until_roles,
    until_subjects,
    user_of,
)


def registrations(addon):
    """Signer, subject and driver, whichever version the add-on has."""
    status = addon["status"]
    for entry in status.get("registrations", ()):
        body = entry.get("kubeClient") or entry.get("customSigner") or entry
        name = body.get("signerName", HUB_CLIENT)
        subject = {key.removesuffix("s"): it for key, it in body.get("subject", {}).items()}
        driver = body.get("driver") or status.get("kubeClientDriver")
        yield name, subject, driver if name == HUB_CLIENT else None


async def write_as_cluster(hub, cluster, subject, driver):
    status = {
        "registrations": [
            {"type": "kubeClient", "kubeClient": {"subject": subject, "driver": driver}}
        ]
    }
    if (await hub.resource(MCA)).version == "v1alpha1":
        entry = {"signerName": HUB_CLIENT, "subject": subject}
        status = {"registrations": [entry], "kubeClientDriver": driver}
    await hub.patch_status(MCA, f"{cluster}/logs", status)


async def test_both_versions_get_the_same_status_and_keep_what_the_cluster_wrote(any_hub, start):
    hub = any_hub
    await add_role(hub, "reader")
    subject = {"user": "collector", "groups": ["team"], "organizationUnit": ["ops"]}
    template = await add_template(
        hub, "v1", client(own("reader")), signer("example.com/logs", "ca", subject=subject)
    )
    await install(hub, "c1", template, driver="csr")
    theirs = {
        "type": "ClusterCertificateRotated",
        "status": "True",
        "reason": "Done",
        "message": "",
    }
    theirs["lastTransitionTime"] = "2025-01-01T00:00:00Z"
    await hub.patch_status(MCA, "c1/logs", {"conditions": [theirs]})

    operator = await start(hub)

    addon = await until_applied(hub, "c1")
    assert list(registrations(addon)) == [
        (HUB_CLIENT, {"user": user_of("c1"), "group": [group_of("c1"), FLEET_GROUP]}, "csr"),
        (
            "example.com/logs",
            {"user": "collector", "group": ["team"], "organizationUnit": ["ops"]},
            None,
        ),
    ]
    status = addon["status"]
    assert (status["namespace"], status["healthCheck"]) == ("logging", {"mode": "Customized"})
    supported = {it["resource"] for it in status["supportedConfigs"]}
    assert supported == {"addontemplates", "addondeploymentconfigs"}
    assert applied(addon)["reason"] == "SetPermissionApplied"
    assert condition(addon, theirs["type"]) == theirs
    binding = await hub.get("RoleBinding", f"c1/{BINDING}")
    assert binding["metadata"]["labels"] == LABELS
    assert binding["metadata"]["ownerReferences"] == [
        {
            "apiVersion": addon["apiVersion"],
            "kind": MCA,
            "name": "logs",
            "uid": addon["metadata"]["uid"],
        }
    ]
    assert [it.verb for it in operator.proxy.writes()] == ["POST", "PATCH"]

    await operator.stop()
    assert (await start(hub)).proxy.writes() == []


async def test_the_token_driver_gets_its_account_bound_and_keeps_its_subject(any_hub, start):
    hub = any_hub
    await add_role(hub, "reader")
    await install(hub, "c1", await add_template(hub, "v1", client(own("reader"))))
    operator = await start(hub)
    operator.proxy.requests.clear()

    await write_as_cluster(hub, "c1", {"user": token_user_of("c1")}, "token")

    await until_subjects(hub, f"c1/{BINDING}", [token_user_of("c1")])
    await operator.idle()
    addon = await hub.get(MCA, "c1/logs")
    assert list(registrations(addon)) == [(HUB_CLIENT, {"user": token_user_of("c1")}, "token")]
    assert [it.verb for it in operator.proxy.writes()] == ["PUT"]


async def test_an_agent_holds_its_role_in_its_own_namespace_unless_the_fleet_group_is_asked_for(
    hub, start
):
    await add_role(hub, "reader")
    await hub.create("ClusterManagementAddOn", "logs", spec={})
    template = await add_template(hub, "v1", client(own("reader")))
    for cluster in ("c1", "c2"):
        await install(hub, cluster, template)

    await start(hub)

    for cluster in ("c1", "c2"):
        await eventually(lambda it=cluster: agent_may_read(hub, it, it), "its role to apply")
    assert not await agent_may_read(hub, "c1", "c2")

    await hub.annotate("ClusterManagementAddOn", "logs", {"ocm-async.io/bind-fleet-group": "true"})
    await until_subjects(hub, f"c2/{BINDING}", [user_of("c2"), group_of("c2"), FLEET_GROUP])
    await eventually(lambda: agent_may_read(hub, "c1", "c2"), "the fleet group to apply")


async def test_subjects_are_computed_and_never_read_from_the_status(hub, start):
    await add_role(hub, "reader")
    await hub.ensure_namespace("central")
    template = await add_template(hub, "v1", client(own("reader"), shared("central", "reader")))
    await install(hub, "c1", template)
    operator = await start(hub)

    for driver, bound in (
        ("csr", [user_of("c1"), group_of("c1")]),
        ("token", [token_user_of("c1")]),
    ):
        await write_as_cluster(hub, "c1", {"user": "stranger", "groups": ["strangers"]}, driver)
        await operator.idle()
        assert subjects(await hub.get("RoleBinding", f"c1/{BINDING}")) == bound

    written = [it for it in operator.proxy.writes() if "rolebindings" in it.path]
    assert written
    assert not any("stranger" in str(it.body) for it in written)


async def test_a_template_of_another_addon_grants_nothing_until_the_hub_names_it(hub, start):
    await add_role(hub, "reader")
    await install(
        hub, "c1", await add_template(hub, "other", client(own("reader")), addon="metrics")
    )

    await start(hub)

    assert "is not for this add-on" in applied(await until_applied(hub, "c1", "False"))["message"]
    assert await hub.all("RoleBinding", "c1") == []
    configs = [{"group": GROUP, "resource": "addontemplates", "name": "other"}]
    await hub.patch(MCA, "c1/logs", {"spec": {"configs": configs}})
    await until_applied(hub, "c1")
    await until_roles(hub, "c1", {BINDING: "reader"})


async def test_a_role_that_we_may_not_bind_is_reported_until_the_grant_exists(hub, start):
    await add_role(hub, "secret-reader", "secrets")
    await add_role(hub, "reader")
    template = await add_template(hub, "v1", client(own("secret-reader"), own("reader")))
    await install(hub, "c1", template)

    await start(hub, wait=False)

    failure = applied(await until_applied(hub, "c1", "False"))
    assert failure["reason"] == "SetPermissionFailed"
    assert failure["message"].startswith("Failed to set permission for hub agent: ")
    assert "addon-manager-controller-sa" in failure["message"]
    await until_roles(hub, "c1", {f"{BINDING}:reader": "reader"})

    await let_manager_read(hub, "secrets")
    await until_applied(hub, "c1")
    await until_roles(hub, "c1", {BINDING: "secret-reader", f"{BINDING}:reader": "reader"})


async def test_bindings_follow_the_template_that_the_cluster_was_admitted_to(hub, start):
    for role in "abc":
        await add_role(hub, role)
    await install(hub, "c1", await add_template(hub, "v1", client(own("a"), own("b"), own("a"))))
    operator = await start(hub)
    await until_roles(hub, "c1", {BINDING: "a", f"{BINDING}:b": "b"})

    operator.proxy.requests.clear()
    edited = await hub.patch("AddOnTemplate", "v1", {"spec": {"registration": [client(own("c"))]}})
    await operator.idle()
    assert operator.proxy.writes() == []

    await admit(hub, "c1", edited)
    await until_roles(hub, "c1", {BINDING: "c"})

    await hub.delete("AddOnTemplate", "v1")
    assert "v1 does not exist" in applied(await until_applied(hub, "c1", "False"))["message"]
    await until_roles(hub, "c1", {BINDING: "c"})

    await admit(hub, "c1", await add_template(hub, "v2"))
    await until_roles(hub, "c1", {})
    assert list(registrations(await until_applied(hub, "c1"))) == []


async def test_a_binding_that_is_edited_or_deleted_is_repaired_with_one_write(hub, start):
    await add_role(hub, "reader")
    await install(hub, "c1", await add_template(hub, "v1", client(own("reader"))))
    operator, ref = await start(hub), f"c1/{BINDING}"

    for tamper in (
        lambda: hub.patch("RoleBinding", ref, {"subjects": [{"kind": "User", "name": "other"}]}),
        lambda: hub.patch("RoleBinding", ref, {"metadata": {"ownerReferences": None}}),
        lambda: hub.label("RoleBinding", ref, dict.fromkeys(LABELS)),
        lambda: hub.delete("RoleBinding", ref),
    ):
        operator.proxy.requests.clear()
        await tamper()
        await operator.idle()
        binding = await hub.get("RoleBinding", ref)
        assert subjects(binding) == [user_of("c1"), group_of("c1")]
        assert binding["metadata"]["labels"] == LABELS
        assert binding["metadata"]["ownerReferences"]
        assert len([it for it in operator.proxy.writes() if it.status < 300]) == 1


async def test_what_upstream_left_is_adopted_and_no_agent_registers_again(hub, start):
    await add_role(hub, "reader")
    template = await add_template(hub, "v1", client(own("reader")))
    await install(hub, "c1", template)
    groups = [group_of("c1"), FLEET_GROUP, "system:authenticated"]
    await write_as_cluster(hub, "c1", {"user": user_of("c1"), "groups": groups}, "csr")
    kinds = [
        {"group": GROUP, "resource": it} for it in ("addontemplates", "addondeploymentconfigs")
    ]
    before = await hub.patch_status(
        MCA, "c1/logs", {"supportedConfigs": kinds, "namespace": "logging"}
    )
    owner = {
        "apiVersion": f"{GROUP}/v1beta1",
        "kind": MCA,
        "name": "logs",
        "uid": before["metadata"]["uid"],
    }
    await hub.create(
        "RoleBinding",
        f"c1/{BINDING}",
        labels=LABELS,
        metadata={"ownerReferences": [owner]},
        roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "reader"},
        subjects=[{"kind": "Group", "name": name} for name in groups[:2]],
    )

    await start(hub)

    assert before["status"].items() <= (await until_applied(hub, "c1"))["status"].items()
    binding = await until_subjects(hub, f"c1/{BINDING}", [user_of("c1"), group_of("c1")])
    assert binding["metadata"]["ownerReferences"] == [owner]


async def test_a_deployment_config_moves_the_agents_namespace_unless_it_is_empty(hub, start):
    template = await add_template(hub, "v1", client())
    for cluster, namespace in (("c1", "elsewhere"), ("c2", "")):
        spec = {"agentInstallNamespace": namespace}
        config = await hub.create("AddOnDeploymentConfig", f"default/{cluster}", spec=spec)
        await install(hub, cluster, template, config)

    await start(hub)

    found = [(await until_applied(hub, it))["status"]["namespace"] for it in ("c1", "c2")]
    assert found == ["elsewhere", "logging"]


async def test_an_admission_carries_the_registration_in_its_own_write(hub, lab):
    await add_role(hub, "reader")
    await add_template(hub, "v1", client(own("reader")))
    await rollouts.define(hub, "logs", [rollouts.config("addontemplates", "v1")])
    await fleet.add_cluster(hub, "c1")
    operator = await lab.start(hub, "--controllers=addon-rollout,addon-registration")

    await fleet.add_addon(hub, "c1/logs", None)

    await until_applied(hub, "c1")
    await operator.idle()
    writes = [it.path.rpartition("/")[2] for it in operator.proxy.writes() if "/c1/" in it.path]
    assert writes == ["rolebindings", "status"]


async def test_a_permission_without_its_role_leaves_the_kinds_of_config_supported(hub, start):
    await install(hub, "c1", await add_template(hub, "v1", client({"type": "CurrentCluster"})))

    await start(hub)

    addon = await until_applied(hub, "c1", "False")
    assert "current cluster is required" in applied(addon)["message"]
    assert len(addon["status"]["supportedConfigs"]) == 2


async def test_a_missing_config_leaves_its_kind_supported(hub, start):
    config = await hub.create("AddOnDeploymentConfig", "default/gone", spec={})
    await hub.delete("AddOnDeploymentConfig", "default/gone")
    await install(hub, "c1", await add_template(hub, "v1"), config)

    await start(hub)

    await hub.until(MCA, "c1/logs", lambda it: len(it["status"]["supportedConfigs"]) == 2)
