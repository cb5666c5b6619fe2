import pytest

from ocm_async.kube.errors import ConfigError
from ocm_async.sandbox import crds as stand_ins
from ocm_async.sandbox import fleet
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.access import grant
from tests.envtest.harness.copier import copier

ADDONS = "managedclusteraddons.addon.open-cluster-management.io"


async def test_a_controller_waits_for_its_crd_and_then_starts_unaided(own_cluster, lab, crds, logs):
    cluster = await own_cluster()
    by_default = await lab.start(cluster, "--discovery-period=0.1")
    by_name = await lab.start(
        cluster, "--controllers=addon-token", "--dry-run", "--discovery-period=0.1"
    )

    status, text = await by_default.fetch("/readyz?verbose")
    assert status == 200
    assert f"[+]addon-token: the cluster does not serve {ADDONS}" in text
    assert "[+]addon-tls-config: synced" in text
    status, text = await by_name.fetch("/readyz")
    assert (status, ADDONS in text) == (503, True)
    assert any(ADDONS in entry.get("reason", "") for entry in logs)

    await cluster.install(crds())
    await fleet.add_cluster(cluster, "c1")
    await fleet.add_addon(cluster, "c1/logs")

    await fleet.until_token_ready(cluster, "c1/logs")
    await eventually(lambda: by_name.metric("ocm_async_controller_synced"))
    assert (await by_name.fetch("/readyz"))[0] == 200


async def test_the_version_is_the_flags_else_the_stored_one_else_the_preferred(own_cluster, lab):
    both = stand_ins.definitions(addon_version="neither, so both stay")
    cluster = await own_cluster(both)

    async def version_used(*flags, forbid_crds=False):
        proxy = await lab.proxy(cluster)
        if forbid_crds:
            proxy.fail("GET .*/customresourcedefinitions/", 403)
        await lab.start(cluster, "--controllers=addon-token", *flags, proxy=proxy)
        return {it.path.split("/")[3] for it in proxy.seen("LIST .*/managedclusteraddons")}

    assert await version_used() == {"v1alpha1"}
    assert await version_used("--addon-api-version=v1beta1") == {"v1beta1"}
    assert await version_used(forbid_crds=True) == {"v1beta1"}


async def test_a_retired_version_ends_the_operator_with_its_name(own_cluster, lab):
    cluster = await own_cluster(stand_ins.definitions(addon_version="neither, so both stay"))
    operator = await lab.start(cluster, "--controllers=addon-token", "--discovery-period=0.1")
    old, new = (await cluster.get("CustomResourceDefinition", ADDONS))["spec"]["versions"]
    versions = [old | {"served": False, "storage": False}, new | {"storage": True}]

    await cluster.patch("CustomResourceDefinition", ADDONS, {"spec": {"versions": versions}})

    retired = pytest.RaisesExc(ConfigError, match="v1alpha1 is no longer served")
    with pytest.RaisesGroup(retired, flatten_subgroups=True):
        await operator.until_dead()


async def test_readiness_names_a_missing_right(hub, lab):
    operator = await lab.start(hub, controllers=[copier()], token=await grant(hub, []), wait=False)

    async def explained():
        status, text = await operator.fetch("/readyz")
        return status == 503 and 'cannot list resource "configmaps"' in text

    assert await eventually(explained)


async def test_a_task_that_dies_ends_the_operator_and_frees_the_lease(hub, lab):
    async def die(background):
        raise RuntimeError("a bug")

    operator = await lab.start(hub, controllers=[copier(background=die)], elect=True, wait=False)

    with pytest.RaisesGroup(RuntimeError, flatten_subgroups=True):
        await operator.until_dead()
    lease = await hub.get("Lease", "open-cluster-management/ocm-async")
    assert lease["spec"]["holderIdentity"] == ""
