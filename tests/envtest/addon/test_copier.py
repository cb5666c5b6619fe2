from typing import NamedTuple

import pytest

from ocm_async.apis.core import to_base64
from ocm_async.sandbox.waiting import eventually
from tests.envtest.addon.helpers import until_events, until_put_off

HOME = "open-cluster-management"
LABEL = "addon.open-cluster-management.io/namespace"
COPIED_FROM = "ocm-async.io/copied-from"
ONE, TWO = {"first": to_base64(b"hunter2-one")}, {"second": to_base64(b"hunter2-two")}


class Copied(NamedTuple):
    kind: str
    name: str
    flag: str

    def at(self, namespace):
        return self.kind, f"{namespace}/{self.name}"


PROFILE = Copied("ConfigMap", "ocm-tls-profile", "--controllers=addon-tls-config")
SECRET = Copied(
    "Secret", "open-cluster-management-image-pull-credentials", "--controllers=addon-pull-secret"
)
both = pytest.mark.parametrize("it", [PROFILE, SECRET], ids=["profile", "secret"])


async def add_namespaces(cluster, *names):
    for name in names:
        await cluster.create("Namespace", name, labels={LABEL: "true"})


async def copies(cluster, it):
    """The data of the source and of each copy, by namespace."""
    found = [each for each in await cluster.all(it.kind) if each["metadata"]["name"] == it.name]
    return {each["metadata"]["namespace"]: each.get("data") for each in found}


@both
async def test_copies_follow_the_source_from_its_creation_to_its_deletion(hub, lab, it):
    await add_namespaces(hub, "a")
    await hub.create("Namespace", "plain", labels={LABEL: "false"})
    await hub.create(*it.at("plain"), data=TWO)
    operator = await lab.start(hub, it.flag)

    metadata = {"labels": {"x": "y"}, "finalizers": ["example.com/hold"]}
    await hub.create(*it.at(HOME), data=ONE, metadata=metadata)
    await add_namespaces(hub, "b")
    await operator.idle()
    assert await copies(hub, it) == {HOME: ONE, "a": ONE, "b": ONE, "plain": TWO}
    assert not metadata.keys() & (await hub.get(*it.at("a")))["metadata"].keys()

    operator.proxy.requests.clear()
    await hub.patch(*it.at(HOME), {"data": TWO | {"first": None}, "metadata": {"finalizers": []}})
    await operator.idle()
    assert await copies(hub, it) == dict.fromkeys([HOME, "a", "b", "plain"], TWO)
    assert [each.verb for each in operator.proxy.seen("(?!WATCH)")] == ["PATCH"] * 2

    await hub.label("Namespace", "b", {LABEL: None})
    await operator.idle()
    await hub.delete(*it.at(HOME))
    await operator.idle()
    assert await copies(hub, it) == {"plain": TWO}


@both
async def test_a_copy_in_a_former_addon_namespace_goes_with_its_source_after_downtime(hub, lab, it):
    await add_namespaces(hub, "former", "paused")
    await hub.create(*it.at(HOME), data=ONE)
    await (await lab.start(hub, it.flag)).stop()
    await hub.annotate("Namespace", "paused", {"ocm-async.io/paused": "true"})
    for namespace in ("former", "paused"):
        await hub.label("Namespace", namespace, {LABEL: None})
    await (await lab.start(hub, it.flag)).stop()
    assert await copies(hub, it) == dict.fromkeys([HOME, "former", "paused"], ONE)

    await hub.delete(*it.at(HOME))
    await lab.start(hub, it.flag)

    assert await copies(hub, it) == {"paused": ONE}


@both
async def test_an_edited_deleted_or_immutable_copy_is_mended(hub, lab, it):
    names = ("edited", "deleted", "frozen")
    await add_namespaces(hub, *names)
    await hub.create(*it.at(HOME), data=ONE)
    operator = await lab.start(hub, it.flag)
    theirs = {"labels": {"team": "a"}, "annotations": {"note": "b"}}

    await hub.patch(*it.at("edited"), {"data": TWO, "metadata": theirs})
    await hub.delete(*it.at("deleted"))
    await hub.patch(*it.at("frozen"), {"data": TWO, "metadata": theirs, "immutable": True})
    await operator.idle()

    assert await copies(hub, it) == dict.fromkeys([HOME, *names], ONE)
    for namespace in ("edited", "frozen"):
        metadata = (await hub.get(*it.at(namespace)))["metadata"]
        assert all(theirs[field].items() <= metadata[field].items() for field in theirs)


async def test_changes_during_downtime_arrive_and_then_nothing_is_written(hub, lab):
    await add_namespaces(hub, "a")
    await hub.create(*PROFILE.at(HOME), data=ONE, binaryData=TWO)
    await hub.create(*PROFILE.at("a"), data=TWO)
    await hub.create(*SECRET.at("a"), data=ONE)
    await hub.create(*SECRET.at(HOME), data=ONE)
    await (await lab.start(hub, SECRET.flag)).stop()
    await hub.delete(*SECRET.at(HOME))
    flag = "--controllers=addon-tls-config,addon-pull-secret"

    await (await lab.start(hub, flag)).stop()

    copy = await hub.get(*PROFILE.at("a"))
    assert (copy["data"], copy["binaryData"]) == (ONE, TWO)
    assert await copies(hub, SECRET) == {}
    assert (await lab.start(hub, flag)).proxy.writes() == []


async def test_a_secret_of_another_type_is_replaced_and_never_shown(hub, lab, logs):
    await add_namespaces(hub, "a")
    await hub.create(*SECRET.at("a"), data=TWO)
    await hub.create(
        *SECRET.at(HOME), type="example.com/t", data=ONE, immutable=True, annotations={"c": "d"}
    )

    await lab.start(hub, SECRET.flag)

    copy = await hub.get(*SECRET.at("a"))
    assert (copy["type"], copy["data"], copy["immutable"]) == ("example.com/t", ONE, True)
    assert copy["metadata"]["annotations"].keys() == {"c", COPIED_FROM}
    told = str([logs, await until_events(hub, "Replaced")])
    assert not any(text in told for text in ("hunter2", *ONE.values(), *TWO.values()))


async def test_a_token_secret_is_copied_once_filled_and_is_never_its_own_target(hub, lab):
    await add_namespaces(hub, "home", "a")
    token_type, account = (
        "kubernetes.io/service-account-token",
        "kubernetes.io/service-account.name",
    )
    await hub.create(*SECRET.at("home"), type=token_type, annotations={account: "puller"})
    operator = await lab.start(hub, SECRET.flag, "--source-namespace=home")
    assert operator.proxy.writes() == []
    assert "has no token yet" in (await until_events(hub, "ReconcileFailed"))[0]["message"]

    source = await hub.patch(*SECRET.at("home"), {"data": {"token": to_base64(b"token")}})

    copy = await hub.until(*SECRET.at("a"))
    assert (copy["type"], copy["data"]) == ("Opaque", source["data"])
    assert copy["metadata"]["annotations"].keys() == {COPIED_FROM}
    await operator.idle()
    assert await hub.get(*SECRET.at("home")) == source


@both
async def test_a_wrong_source_namespace_deletes_nothing(hub, lab, it):
    await add_namespaces(hub, "ours")
    await hub.create(*it.at(HOME), data=ONE)
    await (await lab.start(hub, it.flag)).stop()
    await add_namespaces(hub, "upstreams")
    await hub.create(*it.at("upstreams"), data=ONE)

    operator = await lab.start(hub, it.flag, "--source-namespace=misspelt")
    await hub.create("Namespace", "misspelt")
    await operator.idle()

    assert operator.proxy.writes() == []
    assert "--source-namespace" in (await until_events(hub, "SourceNotFound"))[0]["message"]


async def test_a_source_that_goes_with_its_namespace_leaves_the_copies(hub, lab):
    await add_namespaces(hub, "home", "a")
    await hub.create(*PROFILE.at("home"), data=ONE)
    operator = await lab.start(hub, PROFILE.flag, "--source-namespace=home")

    with operator.proxy.delaying_watches("WATCH .*/namespaces$"):
        await hub.delete("Namespace", "home")
        await hub.delete(*PROFILE.at("home"))
        await until_put_off(operator)
    await operator.idle()

    assert await copies(hub, PROFILE) == {"a": ONE}


async def test_no_copy_is_deleted_until_the_server_confirms_that_the_source_is_gone(hub, lab):
    await add_namespaces(hub, "a")
    await hub.create(*PROFILE.at(HOME), data=ONE)
    operator = await lab.start(hub, PROFILE.flag)
    fault = operator.proxy.fail(f"GET .*/{PROFILE.name}", 500)

    await hub.delete(*PROFILE.at(HOME))
    await eventually(lambda: fault.hits >= 2)
    with operator.proxy.delaying_watches():
        await hub.create(*PROFILE.at(HOME), data=ONE)
        fault.end()
        await until_put_off(operator)

    assert operator.proxy.seen("DELETE") == []


async def test_failing_namespaces_hold_up_no_other_and_are_not_hammered(hub, lab):
    await add_namespaces(hub, "forbidden", "terminating", "well")
    await hub.delete("Namespace", "terminating")
    operator = await lab.start(hub, PROFILE.flag)
    operator.proxy.fail("POST .*/forbidden/configmaps", 403, headers={"Retry-After": "300"})

    await hub.create(*PROFILE.at(HOME), data=ONE)
    await operator.idle()

    assert await copies(hub, PROFILE) == {HOME: ONE, "well": ONE}
    assert len(operator.proxy.seen("POST .*/forbidden/")) == 1
    assert operator.proxy.seen("POST .*/terminating/") == []


async def test_no_copy_keeps_the_marks_of_the_sources_manager(hub, lab):
    marks = {
        "kubectl.kubernetes.io/last-applied-configuration": str(ONE),
        "argocd.argoproj.io/tracking-id": "hub:/Secret:source",
        "kustomize.toolkit.fluxcd.io/checksum": "1",
        "meta.helm.sh/release-name": "hub",
    }
    await add_namespaces(hub, "old", "new")
    await hub.create(*SECRET.at(HOME), data=TWO, annotations=marks | {"team": "a"})
    await hub.create(*SECRET.at("old"), data=ONE, annotations=marks)

    await lab.start(hub, SECRET.flag)

    for namespace in ("old", "new"):
        copy = await hub.get(*SECRET.at(namespace))
        assert copy["data"] == TWO
        assert set(copy["metadata"]["annotations"]) == {"team", COPIED_FROM}
