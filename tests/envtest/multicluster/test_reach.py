"""Who can place what where, and what a cluster's answer can do on the admin cluster."""

import base64
import random

import pytest

from ocm_async.apis.delivery import Delivery
from ocm_async.multicluster.members import namespace_of
from ocm_async.sandbox.admin import condition
from tests.envtest.multicluster.wrappers import (
    MCCM,
    MCS,
    REF,
    SECRETS,
    admit,
    allow_namespaces,
    delivery_ref,
    edit,
    place,
    reports,
    until_message,
    until_state,
    until_value,
)

pytestmark = pytest.mark.usefixtures("admin_operator")


async def delivered(hub):
    found = [it["metadata"] for it in await hub.all("Delivery")]
    return {f"{it['namespace']}/{it['name']}" for it in found}


async def test_a_namespace_places_only_on_the_clusters_that_list_it(hub):
    await admit(hub, "east", "shop")
    await admit(hub, "East", "bank")
    sources = [REF, "bank/settings", f"{namespace_of('east')}/settings"]

    for ref in sources:
        await place(hub, "east", "East", namespace_of("east"), ref=ref)

    for ref in sources:
        await until_message(hub, namespace_of("east"), "ocm-async cluster add", ref=ref)
    assert await delivered(hub) == {delivery_ref("east"), delivery_ref("East", ref="bank/settings")}
    refused = reports(await hub.get(MCCM, REF), "message")["East"]
    assert "namespace shop may not place on this cluster" in refused


async def test_a_template_cannot_name_another_namespace(hub, second, east):
    await east.start("--sync-namespaces=*")

    elsewhere = {"name": "other", "namespace": "default"}
    await place(hub, "east", template={"metadata": elsewhere, "data": {"k": "v1"}})

    await until_value(second, "v1")
    assert await second.get("ConfigMap", "default/other") is None


async def test_only_its_own_namespace_stands_for_a_cluster(hub, admin_operator):
    marks = {"ocm-async.io/cluster-name": "east", "ocm-async.io/allowed-namespaces": "*"}
    labels = {"ocm-async.io/cluster-namespace": "true"}
    await hub.create("Namespace", "tenant", labels=labels, annotations=marks)
    await hub.create("Namespace", namespace_of("east"))

    await place(hub, "east")

    await until_message(hub, "east", "no cluster of this name has joined")
    assert await delivered(hub) == set()


async def test_a_delivery_that_a_tenant_writes_counts_for_nothing(hub, admin_operator):
    await admit(hub, "east", "shop")
    await place(hub, "east")
    real = await hub.until("Delivery", delivery_ref("east"))
    answer = {"state": "Succeeded", "observedGeneration": 1}

    ref = f"shop/{real['metadata']['name']}"
    await hub.create(
        "Delivery", ref, labels=real["metadata"]["labels"], spec=real["spec"], status=answer
    )

    await admin_operator.idle()
    assert (await hub.get(MCCM, REF))["status"]["state"] == "Pending"


async def test_a_namespace_that_is_taken_off_the_list_deletes_nothing(hub, second, east):
    await east.start()
    await place(hub, "east")
    await until_state(hub, "Succeeded")

    await allow_namespaces(hub, "east", "bank")

    await until_message(hub, "east", "may not place")
    await hub.until_gone("Delivery", delivery_ref("east"))
    await east.operator.idle()
    assert await second.get("ConfigMap", REF)


async def test_an_answer_counts_for_its_own_entry_and_generation_and_is_cut(hub, admin_operator):
    for name in ("east", "west"):
        await admit(hub, name, "shop")
    await place(hub, "east", "west")
    await hub.until("Delivery", delivery_ref("west"))

    async def answer(**status):
        await hub.patch_status(Delivery.resource.kind, delivery_ref("west"), status)

    await answer(state="Failed", observedGeneration=1, message="\x1b[2J" + "x" * 100_000)
    failed = await until_state(hub, "Failed", west="Failed")
    assert len(reports(failed, "message")["west"]) == 512

    await answer(state="Succeeded", observedGeneration=2, message="early")
    waiting = await until_state(hub, "Pending")
    assert condition(waiting, "DeployPending")["message"] == "Waiting for east, west"


@pytest.mark.parametrize("reconciler", [SECRETS])
async def test_a_source_near_the_size_limit_is_delivered_or_fails_with_the_cause(hub, second, east):
    def payload(size):
        return {"k": base64.b64encode(random.Random(size).randbytes(size)).decode()}

    await east.start()
    await place(hub, "east", kind=MCS, template={"data": payload(1_048_000)})
    await until_state(hub, "Succeeded", kind=MCS)
    assert (await second.get("Secret", REF))["data"] == payload(1_048_000)

    await edit(hub, MCS, data=payload(1_100_000))

    failed = await until_message(hub, "east", "1048576 bytes", kind=MCS)
    assert reports(failed) == {"east": "Failed"}
    assert (await second.get("Secret", REF))["data"] == payload(1_048_000)
