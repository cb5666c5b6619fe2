"""The one binding that all clusters share for a SingleNamespace permission."""

import pytest

from ocm_async.apis.rbac import RBAC
from ocm_async.sandbox.waiting import eventually
from tests.envtest.registration.world import (
    BINDING,
    FLEET_GROUP,
    LABELS,
    MCA,
    add_role,
    add_template,
    admit,
    applied,
    client,
    group_of,
    install,
    let_manager_read,
    own,
    shared,
    subjects,
    token_user_of,
    until_applied,
    until_roles,
    until_subjects,
    user_of,
)

SHARED = f"central/{BINDING}"


@pytest.fixture
async def template(hub):
    await hub.ensure_namespace("central")
    await add_role(hub, "reader")
    return await add_template(hub, "v1", client(shared("central", "reader")))


async def test_every_cluster_keeps_the_role_and_the_binding_goes_with_the_last(
    hub, start, template
):
    for cluster, driver in (("c3", "token"), ("c2", "csr"), ("c1", "token")):
        await install(hub, cluster, template, driver=driver)

    operator = await start(hub)

    everyone = [group_of("c2"), token_user_of("c1"), token_user_of("c3")]
    assert subjects(await hub.get("RoleBinding", SHARED)) == everyone
    assert len([it for it in operator.proxy.writes() if "rolebindings" in it.path]) == 1
    await hub.delete(MCA, "c1/logs")
    await until_subjects(hub, SHARED, [group_of("c2"), token_user_of("c3")])
    for cluster in ("c2", "c3"):
        await hub.delete(MCA, f"{cluster}/logs")
    await hub.until_gone("RoleBinding", SHARED)


async def test_clusters_that_come_during_a_write_share_the_next(hub, start, template):
    operator = await start(hub)
    held = operator.proxy.hang("POST .*/rolebindings")
    await install(hub, "c0", template)
    await eventually(lambda: held.hits, "the first write")
    for number in range(1, 6):
        await install(hub, f"c{number}", template)
        await until_applied(hub, f"c{number}")

    held.end()

    await until_subjects(hub, SHARED, [group_of(f"c{number}") for number in range(6)])
    await operator.idle()
    assert [it.verb for it in operator.proxy.writes() if "rolebindings" in it.path] == [
        "POST",
        "PUT",
    ]


async def test_clusters_on_two_templates_each_get_their_own_role(hub, start, template):
    await add_role(hub, "writer")
    newer = await add_template(hub, "v2", client(shared("central", "writer")))
    await install(hub, "c1", template)
    await install(hub, "c2", newer)

    await start(hub)

    await until_roles(hub, "central", {BINDING: "reader", f"{BINDING}:writer": "writer"})
    await until_subjects(hub, f"{SHARED}:writer", [group_of("c2")])
    await admit(hub, "c1", newer)
    await until_roles(hub, "central", {BINDING: "writer"})
    await until_subjects(hub, SHARED, [group_of("c1"), group_of("c2")])


async def test_a_cluster_whose_template_is_in_doubt_keeps_what_it_held(hub, start, template):
    await install(hub, "c1", template)
    await install(hub, "c2")  # as after a restore, which brings no status
    await hub.delete("AddOnTemplate", "v1")
    await hub.create(
        "RoleBinding",
        SHARED,
        labels=LABELS,
        roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "reader"},
        subjects=[{"kind": "Group", "name": name} for name in (group_of("c1"), FLEET_GROUP)],
    )

    await start(hub)
    await until_subjects(hub, SHARED, [group_of("c1"), group_of("c2")])

    await install(hub, "c3")
    await hub.delete(MCA, "c1/logs")
    await until_subjects(hub, SHARED, [group_of("c2")])


async def test_a_lagging_cache_deletes_no_binding(hub, start, template):
    operator = await start(hub)
    with operator.proxy.delaying_watches("WATCH .*/managedclusteraddons"):
        await install(hub, "c1", template)
        await hub.create(
            "RoleBinding",
            SHARED,
            labels=LABELS,
            roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "reader"},
            subjects=[{"kind": "Group", "name": group_of("c1")}],
        )
        await eventually(
            lambda: operator.metric("controller_runtime_reconcile_total", result="requeue_after"),
            "the deletion to be put off",
        )

    await until_applied(hub, "c1")
    assert operator.proxy.seen("DELETE") == []


async def test_a_binding_that_is_restored_before_its_addons_waits_for_them(hub, lab, template):
    operator = await lab.start(hub, "--controllers=addon-registration")
    both = [group_of("c1"), group_of("c2")]
    await hub.create(
        "RoleBinding",
        SHARED,
        labels=LABELS,
        roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "reader"},
        subjects=[{"kind": "Group", "name": name} for name in both],
    )
    await operator.idle()
    await install(hub, "c1", template)
    await until_applied(hub, "c1")
    await operator.idle()
    assert subjects(await hub.get("RoleBinding", SHARED)) == both

    await operator.stop()
    await lab.start(hub, "--controllers=addon-registration", "--restore-window=0.2")
    await until_subjects(hub, SHARED, both[:1])


async def test_in_a_clusters_namespace_it_leaves_that_clusters_own_binding_alone(hub, start):
    await add_role(hub, "reader")
    template = await add_template(hub, "v1", client(shared("c1", "reader"), own("reader")))
    for cluster in ("c1", "c2"):
        await install(hub, cluster, template)

    await start(hub)

    await until_subjects(hub, f"c1/{BINDING}", [user_of("c1"), group_of("c1")])
    await until_subjects(hub, f"c1/{BINDING}:reader", [group_of("c1"), group_of("c2")])


async def test_a_refusal_reaches_each_clusters_condition_and_outlasts_a_restart(hub, start):
    await hub.ensure_namespace("central")
    await add_role(hub, "secret-reader", "secrets")
    template = await add_template(hub, "v1", client(shared("central", "secret-reader")))
    for cluster in ("c1", "c2"):
        await install(hub, cluster, template)
    operator = await start(hub, wait=False)
    for cluster in ("c1", "c2"):
        assert "is forbidden" in applied(await until_applied(hub, cluster, "False"))["message"]

    await operator.stop()
    operator = await start(hub, wait=False)
    await eventually(lambda: len(operator.proxy.seen("POST .*/rolebindings")) > 1, "a retry")
    assert operator.proxy.seen("PATCH .*/status") == []

    await let_manager_read(hub, "secrets", "central")
    for cluster in ("c1", "c2"):
        await until_applied(hub, cluster)
