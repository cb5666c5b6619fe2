"""An admin cluster that holds nothing but the shipped manifests."""

import re

import pytest

from ocm_async.sandbox.admin import sandbox_cluster
from tests.envtest.multicluster.wrappers import (
    DEPLOY,
    FAMILY,
    MCS,
    REF,
    edit,
    enrol,
    kubectl,
    place,
    until_message,
    until_state,
    until_value,
)


@pytest.fixture(scope="module")
async def plain_cluster():
    """It is never emptied, so each test keeps to a namespace of its own."""
    async with sandbox_cluster(()) as cluster:
        await kubectl(cluster, "apply", "-k", DEPLOY / "multicluster-crds")
        await cluster.all("Delivery")
        yield cluster


async def test_kubectl_shows_the_state_and_its_message(plain_cluster, lab):
    cluster, ref = lab.know(plain_cluster), "table/settings"
    await place(cluster, "local", "north", ref=ref)
    await place(cluster, "local", kind=MCS, ref=ref, template={"stringData": {"k": "v"}})
    await lab.start(cluster, FAMILY)
    await until_state(cluster, "Pending", ref=ref, local="Succeeded", north="Pending")
    await until_state(cluster, "Succeeded", kind=MCS, ref=ref)

    table = await kubectl(cluster, "get", "mccm,mcsecret", "-n", "table", "--no-headers")

    rows = [re.split(r"\s{2,}", line)[1:3] for line in table.splitlines() if line]
    assert rows == [["Pending", "Waiting for north"], ["Succeeded", "Secret created"]]


async def test_an_admin_outage_and_a_restart_of_the_agent_during_it(
    plain_cluster, second, third, lab
):
    admin = lab.know(plain_cluster)
    east = await enrol(lab, admin, second, "east")
    west = await enrol(lab, admin, third, "west", "*")
    await lab.start(admin, FAMILY)
    await east.start()
    await west.start()
    await place(admin, "east", "west")
    await until_state(admin, "Succeeded")

    admin.plane.stop_api_server()
    await east.until_link(up=False)
    await west.operator.stop()
    await west.start()
    await west.until_link(up=False)
    for cluster in (second, third):
        await cluster.patch("ConfigMap", REF, {"data": {"k": "tampered"}})
        await until_value(cluster, "v1")

    await admin.plane.start_api_server()
    await edit(admin, data={"k": "v2"})
    for member in (east, west):
        await until_value(member.cluster, "v2")
        await until_message(admin, member.name, "ConfigMap updated")
        await member.until_link(up=True)
