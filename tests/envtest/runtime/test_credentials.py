import asyncio
import json
import os
import sys
import time
from dataclasses import replace

import psutil
import pytest

from ocm_async.kube import kubeconfig
from ocm_async.kube.client import Client
from ocm_async.kube.connection import Connection, ExecPlugin
from ocm_async.kube.errors import ConfigError, Unauthorized, Unavailable
from ocm_async.kube.pool import Traffic
from ocm_async.kube.transport import Limits
from ocm_async.sandbox.pki import Authority
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.copier import add_original, copier, until_copied

REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"

PLUGIN = """
import datetime, json, os, pathlib, sys
runs = pathlib.Path("{folder}/runs")
with runs.open("a") as file:
    file.write(os.environ["KUBERNETES_EXEC_INFO"] + "\\n")
sys.stderr.write("noise" * 100_000)
script = json.loads(pathlib.Path("{folder}/script").read_text())
step = script[len(runs.read_text().splitlines()) - 1]
if step is None:
    sys.exit(3)
expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=step["lasts"])
status = {{"token": step["token"], "expirationTimestamp": expiry.isoformat()}}
print(json.dumps({{"status": status}}))
"""


async def who_am_i(client):
    return (await client.post(REVIEW, {}))["status"]["userInfo"]["username"]


async def account_token(hub, name):
    await hub.create("ServiceAccount", f"default/{name}")
    return await hub.token_for(f"default/{name}")


def with_plugin(hub, folder, *steps):
    (folder / "script").write_text(json.dumps(steps))
    plugin = ExecPlugin(sys.executable, ("-c", PLUGIN.format(folder=folder)), (), "v1")
    return replace(hub.plane.connection, token=None, plugin=plugin)


def runs(folder):
    return (folder / "runs").read_text().splitlines()


async def test_requests_watches_and_the_lease_go_on_after_a_token_is_rotated(hub, lab, tmp_path):
    proxy = await lab.proxy(hub)
    old = await account_token(hub, "old")
    subjects = [{"kind": "ServiceAccount", "namespace": "default", "name": "old"}]
    admin = {"kind": "ClusterRole", "name": "cluster-admin"}
    await hub.create("ClusterRoleBinding", "old", roleRef=admin, subjects=subjects)
    (token_file := tmp_path / "token").write_text(f"{old}\n")
    config = lab.kubeconfig(proxy, "X")
    config.write_text(config.read_text().replace("token: X", f"tokenFile: {token_file}"))
    flags = f"--kubeconfig={config}", "--retry-period=0.2"
    await lab.start(hub, *flags, controllers=[copier()], proxy=proxy, elect=True)

    token_file.write_text(f"{hub.plane.token}\n")
    proxy.fail("", 401, when=lambda seen: old in seen.authorization)
    proxy.cut()
    await add_original(hub)

    await until_copied(hub)
    await eventually(lambda: any(hub.plane.token in it.authorization for it in proxy.seen("PUT")))


async def test_a_plugin_is_run_again_before_expiry_and_one_failure_stops_nothing(hub, tmp_path):
    first, second = await account_token(hub, "first"), await account_token(hub, "second")
    steps = {"token": first, "lasts": 1}, None, {"token": second, "lasts": 3600}

    async with Client(with_plugin(hub, tmp_path, *steps)) as client:
        assert await who_am_i(client) == "system:serviceaccount:default:first"

        async def renewed():
            return await who_am_i(client) == "system:serviceaccount:default:second"

        await eventually(renewed)

    assert len(runs(tmp_path)) == 3
    assert json.loads(runs(tmp_path)[0])["spec"] == {"interactive": False}


async def test_a_lease_request_does_not_wait_for_a_plugin_to_renew(hub, tmp_path):
    steps = [{"token": hub.plane.token, "lasts": lasts} for lasts in (0, 3600)]

    async with Client(with_plugin(hub, tmp_path, *steps)) as client:
        await who_am_i(client)
        due = time.monotonic() + 1  # a plugin is run at most once a second
        await eventually(lambda: time.monotonic() > due)
        await client.get("/api", traffic=Traffic.LEASE)
        assert len(runs(tmp_path)) == 1
        await who_am_i(client)
        assert len(runs(tmp_path)) == 2


async def test_concurrent_rejections_run_the_plugin_once(hub, tmp_path):
    steps = [{"token": token, "lasts": 3600} for token in ("revoked", hub.plane.token)]

    async with Client(with_plugin(hub, tmp_path, *steps)) as client:
        names = await asyncio.gather(*(who_am_i(client) for _ in range(20)))

    assert names == ["admin"] * 20
    assert len(runs(tmp_path)) == 2


async def test_a_plugin_that_hangs_is_killed(hub):
    plugin = ExecPlugin("sleep", ("600",), (), "v1")
    connection = replace(hub.plane.connection, token=None, plugin=plugin)

    async with Client(connection, Limits(request_timeout=0.3)) as client:
        with pytest.raises(ConfigError, match="'sleep' did not finish"):
            await who_am_i(client)

    assert "sleep" not in [child.name() for child in psutil.Process().children()]


async def test_a_renewed_client_certificate_is_picked_up(hub, tmp_path):
    untrusted = Authority(tmp_path).issue("stranger")
    trusted = hub.plane.authority.issue("renewed")
    connection = replace(
        hub.plane.connection, token=None, certificate=untrusted[0], key=untrusted[1]
    )

    async with Client(connection) as client:
        with pytest.raises(Unauthorized):
            await who_am_i(client)
        for old, new in zip(untrusted, trusted, strict=True):
            old.write_bytes(new.read_bytes())
        assert await who_am_i(client) == "renewed"


async def test_a_chain_without_key_identifiers_works_and_a_wrong_ca_or_name_does_not(hub, tmp_path):
    async with Client(hub.plane.connection) as client:
        assert await who_am_i(client) == "admin"
    for wrong in ({"authority": Authority(tmp_path).file}, {"server_name": "other.example"}):
        async with Client(replace(hub.plane.connection, **wrong)) as client:
            with pytest.raises(Unavailable, match="its certificate is not trusted"):
                await who_am_i(client)


async def test_in_cluster_credentials_with_an_ipv6_service_address(hub, lab, tmp_path):
    try:
        proxy = await lab.proxy(hub, host="::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    (tmp_path / "token").write_text(hub.plane.token)
    (tmp_path / "ca.crt").write_bytes(hub.plane.authority.file.read_bytes())
    environ = {"KUBERNETES_SERVICE_HOST": "::1", "KUBERNETES_SERVICE_PORT": str(proxy.port)}

    async with Client(kubeconfig.load(environ=environ, service_account=tmp_path)) as client:
        assert await who_am_i(client) == "admin"


@pytest.fixture
async def tunnel():
    """An HTTP proxy on loopback that records where it is asked to connect, and refuses."""
    asked = []

    async def refuse(reader, writer):
        asked.append((await reader.readline()).decode().split()[:2])
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        yield f"http://me:hunter2@127.0.0.1:{server.sockets[0].getsockname()[1]}", asked


async def test_a_proxy_from_the_environment_does_not_capture_exempt_traffic(
    hub, tunnel, monkeypatch
):
    url, asked = tunnel
    monkeypatch.setenv("HTTPS_PROXY", url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")

    async with Client(kubeconfig.load(str(hub.plane.kubeconfig), environ=os.environ)) as client:
        assert await who_am_i(client) == "admin"
    assert asked == []


async def test_a_configured_proxy_is_used_and_its_password_is_not_shown(hub, tunnel):
    url, asked = tunnel
    async with Client(replace(hub.plane.connection, proxy=url)) as client:
        with pytest.raises(Unavailable, match="the proxy answered HTTP 407") as raised:
            await who_am_i(client)
    assert asked == [["CONNECT", hub.plane.url.removeprefix("https://")]]
    assert "hunter2" not in str(raised.value)


async def test_a_token_is_never_sent_in_clear():
    received = asyncio.get_running_loop().create_future()

    async def listen(reader, writer):
        received.set_result(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
        writer.close()

    async with await asyncio.start_server(listen, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with Client(Connection(server=url, token=b"hunter2")) as client:
            await client.get("/api")
    assert b"hunter2" not in await received


async def test_impersonation_in_a_kubeconfig_is_honoured(hub, tmp_path):
    text = hub.plane.kubeconfig.read_text().replace("    token:", "    as: reader\n    token:")
    (path := tmp_path / "config").write_text(text)
    async with Client(kubeconfig.load(str(path))) as client:
        assert await who_am_i(client) == "reader"
