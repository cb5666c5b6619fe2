import base64
import itertools
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from ocm_async.apis.core import to_base64
from ocm_async.operator.clustermanager import certificates, rotation
from ocm_async.pki import pem, signing
from ocm_async.sandbox.scenes.operator import HUB_NAMESPACE
from ocm_async.sandbox.waiting import eventually
from tests.envtest.operator.helpers import PAUSED, events, plan

ONLY = "--controllers=clustermanager-certificates"
SIGNER, BUNDLE = f"{HUB_NAMESPACE}/signer-secret", f"{HUB_NAMESPACE}/ca-bundle-configmap"
SERVING = {
    f"{HUB_NAMESPACE}/{it}-serving-cert": f"cluster-manager-{it}.{HUB_NAMESPACE}.svc"
    for it in ("registration-webhook", "work-webhook", "addon-webhook")
}
REGISTRATION, WORK, ADDON = SERVING
HOLD = {"finalizers": ["example.com/hold"]}


@pytest.fixture(autouse=True, scope="module")
def _recycled_keys():
    """These tests issue over a hundred certificates, and an RSA key takes a tenth of a second."""
    keys = itertools.cycle([signing.new_key() for _ in range(7)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signing, "new_key", keys.__next__)
        yield


@pytest.fixture
async def manager(hub):
    await hub.ensure_namespace(HUB_NAMESPACE)
    await hub.create("ClusterManager", "m", spec={}, metadata=HOLD)


async def pair(hub, ref):
    data = (await hub.get("Secret", ref))["data"]
    return rotation.Pair(base64.b64decode(data["tls.crt"]), base64.b64decode(data["tls.key"]))


async def bundle(hub):
    return (await hub.get("ConfigMap", BUNDLE))["data"]["ca-bundle.crt"]


async def put_back_damaged(hub):
    path = f"{await hub.path('Secret', SIGNER)}?fieldManager=syncer"
    await hub.client.patch(path, {"data": {"tls.crt": to_base64(b"damaged")}})


async def names(hub, namespace=HUB_NAMESPACE):
    found = [*await hub.all("Secret", namespace), *await hub.all("ConfigMap", namespace)]
    return {each["metadata"]["name"] for each in found}


def handshake(served, host, trusted, folder, now=None):
    """A real TLS handshake in memory. OpenSSL knows only the real time, so we check `now`."""
    (file := folder / "served.pem").write_bytes(served.certificates + served.key)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(file)
    trusting = ssl.create_default_context(cadata=trusted)
    trusting.verify_flags |= ssl.VERIFY_X509_STRICT
    if now:
        trusting.verify_flags |= 0x200000  # X509_V_FLAG_NO_CHECK_TIME
        for each in pem.readable_certificates(served.certificates):
            assert each.not_valid_before_utc <= now < each.not_valid_after_utc
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(down, up, server_hostname=host)
    server = serving.wrap_bio(up, down, server_side=True)
    for side in (client, server, client, server):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    server.write(b"hello")
    assert client.read() == b"hello"


async def all_serve(hub, folder, now=None):
    trusted = await bundle(hub)
    for ref, host in SERVING.items():
        handshake(await pair(hub, ref), host, trusted, folder, now)


async def test_a_new_hub_gets_all_in_order_and_a_restart_changes_nothing(
    hub, lab, manager, tmp_path, monkeypatch
):
    threads, generate = [], signing.new_key
    monkeypatch.setattr(
        signing, "new_key", lambda: threads.append(threading.get_ident()) or generate()
    )

    operator = await lab.start(hub, ONLY)

    written = [seen.body for seen in operator.proxy.writes()]
    refs = [f"{HUB_NAMESPACE}/{body['metadata']['name']}" for body in written]
    assert refs == [SIGNER, BUNDLE, *SERVING]
    assert all(body["metadata"].keys() == {"name", "namespace"} for body in written)
    assert {it["type"] for it in await hub.all("Secret", HUB_NAMESPACE)} == {"kubernetes.io/tls"}
    assert len(threads) == 4
    assert threading.get_ident() not in threads
    await all_serve(hub, tmp_path)
    with pytest.raises(ssl.SSLCertVerificationError):
        handshake(await pair(hub, WORK), SERVING[ADDON], await bundle(hub), tmp_path)

    await operator.stop()
    assert not (await lab.start(hub, ONLY)).proxy.writes()


async def test_clients_complete_a_handshake_after_every_write_of_a_year(
    hub, lab, manager, tmp_path
):
    start = now = datetime(2030, 1, 1, tzinfo=UTC)
    operator = await lab.start(hub, controllers=[certificates.controller(30, lambda: now)])
    broken = []

    async def check_before_each_write(request, seen):
        try:
            await all_serve(hub, tmp_path, now)
        except (AssertionError, ssl.SSLError) as error:
            broken.append((now, str(seen), error))

    checks = operator.proxy.inject("PATCH .*/(secrets|configmaps)/", check_before_each_write)
    history = {}
    for day in range(5, 385, 5):
        now = start + timedelta(days=day)
        await hub.label("ClusterManager", "m", {"day": str(day)})
        await operator.idle()
        await all_serve(hub, tmp_path, now)
        history[day] = await pair(hub, SIGNER), await bundle(hub), await pair(hub, WORK)

    def days_of_change(part):
        return [day for day in list(history)[1:] if history[day][part] != history[day - 5][part]]

    assert not broken
    assert checks.hits == len(operator.proxy.writes()) - 5
    assert days_of_change(0) == [295]
    assert days_of_change(1) == [295, 365]
    assert days_of_change(2) == list(range(25, 385, 25))
    old, new = (history[day][0].certificates.decode() for day in (290, 295))
    assert (history[295][1], history[365][1]) == (new + old, new)
    with pytest.raises(ssl.SSLCertVerificationError):
        handshake(history[300][2], SERVING[WORK], old, tmp_path, start + timedelta(days=300))


async def test_time_alone_renews_even_after_everything_has_expired(hub, lab, manager, tmp_path):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    controller = certificates.controller(30, lambda: now)
    await lab.start(hub, "--resync-period=0.2", controllers=[controller])
    before = await hub.get("Secret", ADDON)

    now += timedelta(days=1000)

    await hub.until("Secret", ADDON, lambda it: it["data"] != before["data"])
    await all_serve(hub, tmp_path, now)
    assert await bundle(hub) == (await pair(hub, SIGNER)).certificates.decode()


async def test_damage_is_repaired_and_no_more_is_replaced(hub, lab, manager, tmp_path):
    operator = await lab.start(hub, ONLY)

    async def repaired_after(damage):
        operator.proxy.requests.clear()
        await damage
        await operator.idle()
        await all_serve(hub, tmp_path)
        return [
            f"{HUB_NAMESPACE}/{seen.body['metadata'].get('name') or seen.path.split('/')[-1]}"
            for seen in operator.proxy.writes()
        ]

    no_key, garbled = {"data": {"tls.key": ""}}, {"data": {"ca-bundle.crt": "garbled"}}
    assert await repaired_after(hub.delete("Secret", WORK)) == [WORK]
    assert await repaired_after(hub.patch("Secret", ADDON, no_key)) == [ADDON]
    assert await repaired_after(hub.patch("ConfigMap", BUNDLE, garbled)) == [BUNDLE]
    assert await repaired_after(hub.patch("Secret", SIGNER, no_key)) == [SIGNER, BUNDLE]
    # That bundle was the last to vouch for the first signer.
    assert await repaired_after(hub.delete("ConfigMap", BUNDLE)) == [BUNDLE, *SERVING]


async def test_what_others_stored_is_kept_even_where_a_secret_must_be_replaced(
    hub, lab, manager, tmp_path
):
    theirs = {"labels": {"a": "b"}, "annotations": {"c": "d"}}
    data = {"tls.crt": "", "tls.key": "", "extra": "eA=="}
    await hub.create("Secret", REGISTRATION, data=data, type="kubernetes.io/tls", **theirs)
    await hub.create("Secret", WORK, data=data, **theirs)
    await hub.create("Secret", ADDON, data=data, type="kubernetes.io/tls", immutable=True, **theirs)
    await hub.create("ConfigMap", BUNDLE, data={"extra": "eA=="}, **theirs)

    await lab.start(hub, ONLY)

    await all_serve(hub, tmp_path)
    for kind, ref in [("ConfigMap", BUNDLE), *(("Secret", ref) for ref in SERVING)]:
        found = await hub.get(kind, ref)
        assert found["data"]["extra"] == "eA=="
        assert theirs.items() <= found["metadata"].items()
    assert (await hub.get("Secret", WORK))["type"] == "kubernetes.io/tls"


@pytest.mark.parametrize("verb", ["POST", "PATCH"])
async def test_a_signer_made_a_moment_earlier_survives(hub, lab, manager, tmp_path, verb):
    empty = {"data": {"tls.crt": "", "tls.key": ""}, "type": "kubernetes.io/tls"}
    if verb == "PATCH":
        await hub.create("Secret", SIGNER, **empty)
    proxy = await lab.proxy(hub)
    held = proxy.hang(f"{verb} .*/secrets", times=1)
    await lab.start(hub, ONLY, proxy=proxy, wait=False)
    await eventually(lambda: held.hits)
    theirs = rotation.new_signer(datetime.now(UTC))
    if verb == "POST":
        await hub.create("Secret", SIGNER, **empty)
    data = {"tls.crt": to_base64(theirs.certificates), "tls.key": to_base64(theirs.key)}
    await hub.patch("Secret", SIGNER, {"data": data})

    held.end()
    await hub.until("Secret", ADDON)

    assert await pair(hub, SIGNER) == theirs
    assert await bundle(hub) == theirs.certificates.decode()
    await all_serve(hub, tmp_path)


async def test_a_failed_bundle_ends_the_pass_and_a_failed_leaf_does_not(hub, lab, manager):
    proxy = await lab.proxy(hub)
    no_bundle = proxy.fail("POST .*/configmaps$", 500)
    no_leaf = proxy.fail(
        "POST .*/secrets$", 500, when=lambda it: "registration" in it.body["metadata"]["name"]
    )
    await lab.start(hub, ONLY, proxy=proxy, wait=False)

    await eventually(lambda: no_bundle.hits > 1)
    assert await names(hub) == {"signer-secret"}
    no_bundle.end()
    await hub.until("Secret", ADDON)
    assert not await hub.get("Secret", REGISTRATION)
    no_leaf.end()
    await hub.until("Secret", REGISTRATION)


async def test_a_hosted_hub_waits_for_its_namespace(hub, lab, tmp_path):
    await hub.create("ClusterManager", "tenant", spec={"deployOption": {"mode": "Hosted"}})
    await lab.start(hub, ONLY, "--recheck-period=0.2", wait=False)
    told = await eventually(lambda: events(hub, "ReconcileFailed"))
    assert told == ["namespace tenant does not exist; create it to get certificates"]

    await hub.create("Namespace", "tenant")

    await hub.until("Secret", ref := "tenant/addon-webhook-serving-cert")
    trusted = (await pair(hub, "tenant/signer-secret")).certificates.decode()
    handshake(await pair(hub, ref), "cluster-manager-addon-webhook.tenant.svc", trusted, tmp_path)


async def test_nothing_is_issued_into_a_namespace_that_is_being_deleted(hub, lab, manager):
    await hub.delete("Namespace", HUB_NAMESPACE)

    operator = await lab.start(hub, ONLY)

    assert not operator.proxy.writes()
    (remark,) = (await plan(hub, [certificates.controller(30)]))["unchanged"]
    assert f"namespace {HUB_NAMESPACE} is being deleted" in remark.values()


async def test_a_new_process_cleans_up_what_is_left_and_only_ours(hub, lab, manager):
    await (await lab.start(hub, ONLY)).stop()
    await hub.create("Secret", f"{HUB_NAMESPACE}/grpc-server-serving-cert")
    await hub.delete("Secret", SIGNER)
    await hub.delete("ClusterManager", "m")

    operator = await lab.start(hub, ONLY)

    assert await names(hub) == {"grpc-server-serving-cert"}
    assert [seen.verb for seen in operator.proxy.writes()] == ["DELETE"] * 4


async def test_certificates_stay_for_a_cluster_manager_that_the_watch_has_not_shown(
    hub, lab, manager
):
    operator = await lab.start(hub, ONLY)
    proxy, signer = operator.proxy, await pair(hub, SIGNER)
    proxy.requests.clear()
    held = proxy.hang("LIST .*/clustermanagers$", times=1)
    await hub.delete("ClusterManager", "m")
    await eventually(lambda: held.hits)

    with proxy.delaying_watches():
        await hub.create("ClusterManager", "heir", spec={}, metadata=HOLD)
        held.end()
        await eventually(lambda: proxy.seen("LIST .*/clustermanagers$")[0].status)
    await operator.idle()
    assert not proxy.writes()
    assert await pair(hub, SIGNER) == signer

    await hub.delete("ClusterManager", "heir")
    await operator.idle()
    assert not await names(hub)


async def test_plan_and_pause_show_every_step_and_no_key(hub, lab, manager, logs):
    planned = await plan(hub, [certificates.controller(30)])

    steps = [(it["action"], f"{it['namespace']}/{it['name']}") for it in planned["changes"]]
    assert steps == [("create", ref) for ref in (SIGNER, BUNDLE, *SERVING)]
    assert [it["dependsOnEarlierChange"] for it in planned["changes"]] == [False] + [True] * 4

    await hub.annotate("ClusterManager", "m", {PAUSED: "true"})
    operator = await lab.start(hub, ONLY)
    assert not await names(hub)
    await hub.annotate("ClusterManager", "m", {PAUSED: None})
    await operator.idle()
    assert len(await names(hub)) == 5
    for text in ("PRIVATE KEY", to_base64(b"-----BEGIN RSA ")):
        assert text not in f"{planned} {logs}"


async def test_a_syncer_that_keeps_damaging_the_signer_is_named_and_left(hub, lab, manager):
    operator = await lab.start(hub, ONLY)

    for _ in range(12):
        await put_back_damaged(hub)
        await operator.idle()

    assert len(operator.proxy.seen("PATCH .*/signer-secret")) == 5
    assert (await bundle(hub)).count("BEGIN CERTIFICATE") == 6
    (message,) = await eventually(lambda: events(hub, "WriteFight"))
    assert f"'syncer' keeps undoing our change to Secret {SIGNER}" in message
