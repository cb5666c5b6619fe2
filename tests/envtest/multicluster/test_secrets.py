"""MultiClusterSecret shares its code with MultiClusterConfigMap. This is where they differ."""

import pytest

from tests.envtest.multicluster.wrappers import (
    COPY,
    MCS,
    REF,
    SECRETS,
    b64,
    edit,
    place,
    reports,
    uid,
    until_event,
    until_message,
    until_state,
)

PASSWORD, TOKEN = "correct-horse-battery", "staple-0123456789"
TEMPLATE = {"data": {"password": b64(PASSWORD), "token": b64("x")}, "stringData": {"token": TOKEN}}


@pytest.fixture
def reconciler():
    return SECRETS


async def test_a_secret_reaches_a_managed_cluster_and_settles(hub, second, east, logs):
    await east.start()

    await place(hub, "east", kind=MCS, template=TEMPLATE)

    original = await until_state(hub, "Succeeded", kind=MCS)
    assert reports(original, "message") == {"east": "Secret created"}
    child, copy = await second.get("Secret", REF), await second.get(MCS, REF)
    assert child["data"] == {"password": b64(PASSWORD), "token": b64(TOKEN)}
    assert child["type"] == "Opaque"
    assert copy["metadata"]["labels"] == COPY
    assert copy["metadata"]["finalizers"] == ["multiclustersecret.verrazzano.io"]
    await east.operator.idle()
    assert [it.verb for it in east.operator.proxy.writes() if "/secrets" in it.path] == ["POST"]

    await hub.delete(MCS, REF)
    await second.until_gone("Secret", REF)
    assert not any(text in str(logs) for text in (PASSWORD, b64(PASSWORD), TOKEN, b64(TOKEN)))


async def test_a_new_type_replaces_the_secret_once_it_is_valid(hub, admin_operator):
    await place(hub, "local", kind=MCS, template=TEMPLATE)
    first = await hub.until("Secret", REF)

    await edit(hub, MCS, type="kubernetes.io/tls")
    await until_message(hub, "local", "data[tls.crt]: Required value", kind=MCS)
    assert await hub.get("Secret", REF) == first

    await edit(hub, MCS, type="kubernetes.io/basic-auth")
    second = await hub.until("Secret", REF, lambda it: it["type"] == "kubernetes.io/basic-auth")
    assert uid(second) != uid(first)
    assert second["data"] == first["data"]


async def test_a_payload_that_a_server_quotes_is_shown_nowhere(
    hub, second, admin_operator, east, logs
):
    texts = (PASSWORD, b64(PASSWORD), TOKEN, b64(TOKEN))
    await east.start()
    faults = [
        east.operator.proxy.fail(f"POST .*/{plural}$", 500, message=f"{plural} denied: {texts}")
        for plural in ("multiclustersecrets", "secrets")
    ]

    refusal = admin_operator.proxy.fail("POST .*/deliveries$", 500, message=f"denied: {texts}")

    await place(hub, "east", kind=MCS, template=TEMPLATE)
    shown = [await until_message(hub, "east", "its Delivery cannot be written", kind=MCS)]
    refusal.end()
    shown.append(await until_message(hub, "east", "multiclustersecrets denied", kind=MCS))
    faults[0].end()
    shown.append(
        await hub.until(MCS, REF, lambda it: reports(it, "message")["east"].startswith("secrets"))
    )

    event = await until_event(second, "ReconcileFailed")
    everything = str([[it["status"] for it in shown], event, await hub.all("Event"), logs])
    assert "(hidden)" in event["message"]
    assert not any(text in everything for text in texts)
