"""One cluster, where wrappers are placed on `local`."""

import pytest

from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.waiting import eventually
from tests.envtest.multicluster.wrappers import (
    FINALIZER,
    LONG_AGO,
    MANAGED,
    MCCM,
    MCS,
    ONLY,
    REF,
    b64,
    conditions,
    edit,
    move,
    place,
    reports,
    uid,
    until_event,
    until_message,
    until_state,
    until_value,
)

STRANGER = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1"}


@pytest.fixture
async def operator(hub, lab):
    await hub.ensure_namespace("shop")
    return await lab.start(hub, ONLY)


async def placed(hub, operator, **options):
    await place(hub, "local", **options)
    await until_state(hub, "Succeeded")
    await operator.idle()
    return await hub.get("ConfigMap", REF)


async def test_the_child_and_status_are_those_of_verrazzano(hub, operator):
    metadata = {"name": "no", "namespace": "no", "labels": {"a": "1"}, "annotations": {"b": "2"}}
    payload = {"data": {"k": "v1"}, "binaryData": {"bin": "AP8="}, "immutable": True}

    child = await placed(hub, operator, template=payload | {"metadata": metadata})

    wrapper = await hub.get(MCCM, REF)
    assert {key: child[key] for key in payload} == payload
    assert child["metadata"]["labels"] == {"a": "1"} | MANAGED
    assert child["metadata"]["annotations"]["b"] == "2"
    [owner] = child["metadata"]["ownerReferences"]
    assert (owner["uid"], owner["controller"]) == (uid(wrapper), True)
    assert wrapper["metadata"]["finalizers"] == [FINALIZER]
    assert wrapper["metadata"]["generation"] == 1
    assert reports(wrapper, "message") == {"local": "ConfigMap created"}
    assert conditions(wrapper) == [("DeployComplete", "True")]
    assert condition(wrapper, "DeployComplete")["message"] == "ConfigMap created"
    writes = [(seen.verb, seen.path.rpartition("/")[2]) for seen in operator.proxy.writes()]
    assert writes == [("PATCH", "settings"), ("POST", "configmaps"), ("PATCH", "status")]


async def test_a_restart_writes_nothing(hub, lab, operator):
    await placed(hub, operator, template={"binaryData": {"bin": "AP9="}})  # stored as AP8=
    await operator.stop()

    assert (await lab.start(hub, ONLY)).proxy.writes() == []


async def test_an_edit_removes_only_what_the_template_had_set(hub, operator):
    ours = {"labels": {"old": "1"}, "annotations": {"old": "1"}}
    await placed(hub, operator, template={"data": {"k": "v1", "old": "1"}, "metadata": ours})
    theirs = {"labels": {"theirs": "1"}, "annotations": {"theirs": "1"}}
    await hub.patch("ConfigMap", REF, {"metadata": theirs})

    await edit(hub, data={"k": "v2", "old": None}, metadata=None)

    child = await until_value(hub, "v2")
    assert child["data"] == {"k": "v2"}
    assert child["metadata"]["labels"] == {"theirs": "1"} | MANAGED
    assert set(child["metadata"]["annotations"]) == {"theirs", "ocm-async.io/applied"}
    await until_message(hub, "local", "ConfigMap updated")


@pytest.mark.parametrize(
    "damage",
    [
        {"data": {"k": "tampered", "extra": "1"}},
        {"metadata": {"labels": None}},
        {"metadata": {"ownerReferences": None}},
        {"immutable": True},
        None,
    ],
    ids=["data", "label", "owner", "frozen", "deleted"],
)
async def test_drift_is_repaired(hub, operator, damage):
    def gist(it):
        metadata = it["metadata"]
        return it["data"], it.get("immutable"), metadata["labels"], metadata["ownerReferences"]

    before = await placed(hub, operator)

    await (hub.patch("ConfigMap", REF, damage) if damage else hub.delete("ConfigMap", REF))

    await hub.until("ConfigMap", REF, lambda it: gist(it) == gist(before))


async def test_an_immutable_child_is_replaced_only_by_a_valid_one(hub, operator):
    first = await placed(hub, operator, template={"data": {"k": "v1"}, "immutable": True})

    await edit(hub, data={"k": "v2", "not a key": "x"})
    await until_message(hub, "local", "not a key")
    assert await hub.get("ConfigMap", REF) == first

    await edit(hub, data={"not a key": None})
    second = await until_value(hub, "v2")
    assert second["immutable"]
    assert uid(second) != uid(first)
    await until_state(hub, "Succeeded")


async def test_a_refused_template_fails_alone_and_recovers(hub, operator):
    await place(hub, "local", template={"data": {"not a key": "x", "nor this": "y"}})
    await place(hub, "local", ref="shop/sound")

    failed = await until_state(hub, "Failed")
    assert "a valid config key must consist of" in condition(failed, "DeployFailed")["message"]
    await until_state(hub, "Succeeded", ref="shop/sound")
    await operator.idle()  # the server lists the two errors in any order, which must not spin

    await edit(hub, data={"not a key": None, "nor this": None, "k": "v1"})
    mended = await until_state(hub, "Succeeded")
    assert conditions(mended) == [("DeployFailed", "False"), ("DeployComplete", "True")]


async def test_a_status_write_that_loses_a_race_still_tells_what_was_done(hub, operator):
    operator.proxy.fail("PATCH .*/status", 409, times=1)

    await placed(hub, operator)

    assert reports(await hub.get(MCCM, REF), "message") == {"local": "ConfigMap created"}


async def test_placements_that_are_missing_empty_unknown_or_repeated(hub, operator):
    await hub.create(MCCM, "shop/no-spec")
    await place(hub, ref="shop/empty")
    await place(hub, "local", "atlantis", ref="shop/unknown")
    await place(hub, "local", "local", ref="shop/twice", template={})

    for ref in ("shop/no-spec", "shop/empty"):
        failed = condition(await until_state(hub, "Failed", ref=ref), "DeployFailed")
        assert failed["message"] == "One or more target clusters must be provided"
    waiting = await until_state(hub, "Pending", ref="shop/unknown", local="Succeeded")
    assert condition(waiting, "DeployPending")["message"] == "Waiting for atlantis"
    assert len((await until_state(hub, "Succeeded", ref="shop/twice"))["status"]["clusters"]) == 1


async def test_unplacing_removes_the_child_the_finalizer_and_the_entry(hub, operator):
    await placed(hub, operator, metadata={"finalizers": ["example.com/theirs"]})

    await move(hub, "east")

    wrapper = await until_state(hub, "Pending")
    assert await hub.get("ConfigMap", REF) is None
    assert wrapper["metadata"]["finalizers"] == ["example.com/theirs"]
    assert reports(wrapper) == {}


async def test_deletion_keeps_the_finalizer_until_the_child_is_gone(hub, operator):
    await placed(hub, operator, metadata={"finalizers": ["example.com/theirs"]})
    fault = operator.proxy.fail("DELETE .*/configmaps/", 500)

    await hub.delete(MCCM, REF)
    await eventually(lambda: fault.hits > 1)
    assert FINALIZER in (await hub.get(MCCM, REF))["metadata"]["finalizers"]

    fault.end()
    await hub.until(MCCM, REF, lambda it: it["metadata"]["finalizers"] == ["example.com/theirs"])
    assert await hub.get("ConfigMap", REF) is None


async def test_no_child_is_made_while_the_finalizer_cannot_be_added(hub, operator):
    message = 'failed calling webhook "verrazzano-clusters-multiclusterconfigmap"'
    fault = operator.proxy.fail("PATCH .*/settings$", 500, message=message)

    await place(hub, "local")
    await until_message(hub, "local", message)
    assert await hub.get("ConfigMap", REF) is None

    fault.end()
    await until_state(hub, "Succeeded")


async def test_an_orphaning_delete_keeps_the_child(hub, operator):
    child = await placed(hub, operator)

    await hub.delete(MCCM, REF, propagationPolicy="Orphan")

    await hub.until(MCCM, REF, lambda it: it["metadata"]["finalizers"] == ["orphan"])
    assert await hub.get("ConfigMap", REF) == child


@pytest.mark.parametrize("labels", [{}, MANAGED], ids=["plain", "labelled"])
async def test_a_namesake_of_a_wrapper_placed_elsewhere_is_never_touched(hub, operator, labels):
    theirs = await hub.create("ConfigMap", REF, data={"k": "theirs"}, labels=labels)

    await place(hub, "east", metadata={"finalizers": ["example.com/theirs"]})
    await until_state(hub, "Pending")
    await hub.delete(MCCM, REF)
    await operator.idle()

    assert await hub.get("ConfigMap", REF) == theirs


@pytest.mark.parametrize(("kind", "child"), [(MCCM, "ConfigMap"), (MCS, "Secret")])
async def test_a_users_namesake_is_neither_overwritten_nor_deleted(hub, lab, kind, child):
    await hub.ensure_namespace("shop")
    theirs = await hub.create(child, REF, data={"k": b64("theirs")})
    operator = await lab.start(hub, f"--controllers=multicluster-{child.lower()}")

    await place(hub, "local", kind=kind, template={"data": {"k": b64("ours")}})

    wrapper = await until_message(hub, "local", "ocm-async.io/adopt=true", kind=kind)
    assert wrapper["status"]["state"] == "Failed"
    await hub.delete(kind, REF)
    await hub.until_gone(kind, REF)
    await operator.idle()
    assert await hub.get(child, REF) == theirs


@pytest.mark.parametrize(
    "fields",
    [
        {"data": {"k": "v1"}},
        {"data": {"k": "theirs"}, "annotations": {"ocm-async.io/adopt": "true"}},
    ],
    ids=["same payload", "consent"],
)
async def test_a_namesake_is_adopted_with_a_warning(hub, operator, fields):
    theirs = await hub.create("ConfigMap", REF, **fields)

    child = await placed(hub, operator)

    assert (uid(child), child["data"]) == (uid(theirs), {"k": "v1"})
    assert (await until_event(hub, "TookOver"))["type"] == "Warning"
    await hub.delete(MCCM, REF)
    await hub.until_gone("ConfigMap", REF)


async def test_another_controllers_object_is_neither_changed_nor_deleted(hub, operator):
    owners = {"ownerReferences": [STRANGER | {"controller": True}]}
    theirs = await hub.create("ConfigMap", REF, data={"k": "theirs"}, metadata=owners)

    await place(hub, "local")
    await until_message(hub, "local", "already exists and belongs to Deployment web")
    await hub.delete(MCCM, REF)
    await hub.until_gone(MCCM, REF)

    assert await hub.get("ConfigMap", REF) == theirs


async def test_a_child_held_by_a_finalizer_is_waited_for(hub, operator):
    await placed(hub, operator)
    await hub.patch("ConfigMap", REF, {"metadata": {"finalizers": ["example.com/theirs"]}})

    await hub.delete("ConfigMap", REF)
    await until_message(hub, "local", "is being deleted")
    await hub.patch("ConfigMap", REF, {"metadata": {"finalizers": None}})

    await until_message(hub, "local", "ConfigMap created")


async def test_kube_system_gets_no_child_but_its_wrappers_can_be_deleted(hub, operator):
    ref = "kube-system/settings"
    theirs = await hub.create("ConfigMap", ref, labels=MANAGED)

    await place(hub, "local", ref=ref, metadata={"finalizers": [FINALIZER]})
    assert "kube-system" in (await until_event(hub, "Ignored"))["message"]
    await hub.delete(MCCM, ref)
    await hub.until_gone(MCCM, ref)

    assert await hub.get("ConfigMap", ref) == theirs


async def test_a_paused_child_keeps_its_edits(hub, operator):
    await placed(hub, operator)
    paused = {"metadata": {"annotations": {"ocm-async.io/paused": "true"}}}

    await hub.patch("ConfigMap", REF, paused | {"data": {"k": "hotfix"}})
    await until_state(hub, "Pending", local="Pending")
    assert (await hub.get("ConfigMap", REF))["data"] == {"k": "hotfix"}

    await hub.annotate("ConfigMap", REF, {"ocm-async.io/paused": None})
    await until_value(hub, "v1")


async def test_the_state_follows_a_remote_entry_when_the_local_one_stands(hub, operator):
    await place(hub, "local", "east")
    [ours] = (await until_state(hub, "Pending", local="Succeeded"))["status"]["clusters"]

    theirs = {"name": "east", "state": "Succeeded", "lastUpdateTime": LONG_AGO}
    await hub.patch_status(MCCM, REF, {"clusters": [ours, theirs]})

    assert (await until_state(hub, "Succeeded"))["status"]["clusters"] == [ours, theirs]


async def test_a_report_that_is_cleared_is_made_again_in_the_same_words(hub, operator):
    await placed(hub, operator)

    await hub.patch_status(MCCM, REF, {"clusters": None})

    await until_message(hub, "local", "ConfigMap created")
