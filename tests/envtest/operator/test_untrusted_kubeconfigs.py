"""Whoever writes a Secret picks the kubeconfig and the server, and gains nothing of ours by it."""

import asyncio
from contextlib import suppress

import yaml
from aiohttp import web

from ocm_async.sandbox.processes import free_port
from ocm_async.sandbox.waiting import eventually
from tests.envtest.operator.helpers import (
    BOOTSTRAP_SECRET,
    DEGRADED,
    HUB_SECRET,
    MANAGED_SECRET,
    READY,
    add_klusterlet,
    agent_namespace,
    checker,
    events,
    foreign_condition,
    put_secret,
    stored,
    until_reason,
)

NOT_CHECKED = "KubeconfigNotChecked"


def kubeconfig(plane, server, user=None, cluster=None):
    config = yaml.safe_load(plane.kubeconfig_text(plane.token, server))
    config["users"][0]["user"] = user or config["users"][0]["user"]
    config["clusters"][0]["cluster"] |= cluster or {}
    return yaml.safe_dump(config)


async def serve(lab, handle):
    server = await lab.stack.enter_async_context(await asyncio.start_server(handle, "127.0.0.1"))
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def test_no_program_runs_no_file_is_sent_and_the_condition_is_left(
    hub, second, lab, tmp_path, logs
):
    remote, ran, private = await lab.proxy(second), tmp_path / "ran", tmp_path / "token"
    private.write_text("the-operators-own")
    users = {
        "exec": {"exec": {"command": "touch", "args": [str(ran)]}},
        "tokenFile": {"tokenFile": str(private)},
    }
    theirs = [foreign_condition(DEGRADED), foreign_condition(READY)]
    for field, user in users.items():
        secrets = dict.fromkeys(
            (HUB_SECRET, MANAGED_SECRET), kubeconfig(second.plane, remote.url, user)
        )
        await add_klusterlet(hub, field.lower(), secrets, mode="Hosted")
        await hub.patch_status("Klusterlet", field.lower(), {"conditions": theirs})

    operator = await lab.start(hub, controllers=checker())
    await hub.label("Klusterlet", "exec", {"look": "again"})
    await operator.idle()

    assert not ran.exists()
    assert not remote.requests
    assert not operator.proxy.writes()
    said = sorted(entry["reason"] for entry in logs if entry["event"] == "kubeconfig not checked")
    assert said == [
        f"{condition} is left as it is, because the kubeconfig in Secret {field.lower()}/{secret} "
        f"is not checked: it sets {field}, which is never honoured in a kubeconfig from a Secret"
        for condition, secret in ((DEGRADED, HUB_SECRET), (READY, MANAGED_SECRET))
        for field in users
    ]

    async def all_recorded():
        return sorted(await events(hub, NOT_CHECKED)) == said

    await eventually(all_recorded)


async def test_an_unchecked_bootstrap_secret_does_not_hide_the_hub_secrets_state(hub, second, lab):
    unsafe = kubeconfig(second.plane, None, {"auth-provider": {"name": "oidc"}})
    await add_klusterlet(hub, "k", {BOOTSTRAP_SECRET: unsafe})
    await lab.start(hub, controllers=checker())

    (message,) = await eventually(lambda: events(hub, NOT_CHECKED))
    assert message.endswith(f"{HUB_SECRET} fails with HubKubeConfigSecretMissing")
    assert not await stored(hub, "k", DEGRADED)

    await put_secret(hub, f"{agent_namespace('k')}/{HUB_SECRET}", kubeconfig(second.plane, None))
    await until_reason(hub, "k", DEGRADED, "HubConnectionFunctional")


async def test_malformed_and_oversized_input_gives_a_condition(hub, second, lab):
    plane = second.plane
    cases = {
        "it is not valid YAML at line 2": "users:\n\t- x",
        "it has more than": "users: [" + "{}," * 300_000 + "]",
        "it has no context 'xxx": "current-context: " + "x" * 900_000,
        "characters that HTTP does not allow": kubeconfig(plane, None, {"token": "a\r\nB: c"}),
        "tls-server-name is malformed": kubeconfig(
            plane, None, cluster={"tls-server-name": "a..b"}
        ),
        "must not hold a user name": kubeconfig(plane, plane.url.replace("//", "//u:hunter2@")),
    }
    for index, content in enumerate(cases.values()):
        await add_klusterlet(hub, f"k{index}", {HUB_SECRET: content})

    await lab.start(hub, controllers=checker())

    for index, cause in enumerate(cases):
        found = await stored(hub, f"k{index}", DEGRADED)
        assert found["reason"] == "BootstrapSecretMissing,HubKubeConfigError"
        assert cause in found["message"]
        assert "hunter2" not in found["message"]


async def test_odd_replies_are_failed_reviews(hub, second, lab, logs):
    elsewhere, token = await lab.proxy(second), second.plane.token
    echo = {"kind": "Status", "message": f"bad token {token}"}
    replies = {
        "HTTP 307": web.Response(status=307, headers={"Location": elsewhere.url}),
        "is not a JSON object": web.Response(text="<html>"),
        "is not an access review": web.json_response({"status": {"allowed": "yes"}}),
        "is over 65536 bytes": web.Response(body=b" " * 100_000),
        "bad token (hidden)": web.json_response(echo, status=403),
    }
    for index, reply in enumerate(replies.values()):

        async def answer(request, seen, reply=reply):
            return reply

        (remote := await lab.proxy(second)).inject("POST", answer)
        await add_klusterlet(hub, f"k{index}", {HUB_SECRET: kubeconfig(second.plane, remote.url)})

    await lab.start(hub, controllers=checker())

    for index, cause in enumerate(replies):
        assert (await stored(hub, f"k{index}", DEGRADED))["message"].endswith(cause)
    assert not elsewhere.requests
    assert token not in str(logs)


async def test_credentials_are_not_sent_in_clear(hub, second, lab):
    heard = []

    async def refuse(reader, writer):
        heard.append(await reader.readuntil(b"}}}"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    await add_klusterlet(hub, "k", {HUB_SECRET: kubeconfig(second.plane, await serve(lab, refuse))})

    await lab.start(hub, controllers=checker())

    assert (await stored(hub, "k", DEGRADED))["message"].endswith("HTTP 403")
    assert second.plane.token.encode() not in heard[0]


async def test_a_proxy_url_is_honoured(hub, second, lab):
    host, port = second.plane.url.removeprefix("https://").split(":")
    tunnels = []

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection(host, port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    content = kubeconfig(second.plane, None, cluster={"proxy-url": await serve(lab, tunnel)})
    await add_klusterlet(hub, "k", {HUB_SECRET: content})

    await lab.start(hub, controllers=checker())

    assert (await stored(hub, "k", DEGRADED))["reason"] == "HubConnectionFunctional"
    assert tunnels[0].startswith(f"CONNECT {host}:{port} ")


async def test_a_connection_that_we_cannot_make_as_the_agent_does_is_left(hub, lab):
    nowhere = f"localhost:{free_port()}"
    plain = kubeconfig(hub.plane, f"https://{nowhere}")
    socks = kubeconfig(hub.plane, hub.plane.url, cluster={"proxy-url": f"socks5://{nowhere}"})
    grpc = {"registrationDriver": {"authType": "grpc"}}
    alias = {"hostname": "localhost", "ip": "127.0.0.1"}
    await add_klusterlet(hub, "grpc", {HUB_SECRET: plain}, registrationConfiguration=grpc)
    await add_klusterlet(hub, "socks", {HUB_SECRET: socks})
    await add_klusterlet(hub, "alias", {HUB_SECRET: plain}, hubApiServerHostAlias=alias)

    operator = await lab.start(hub, controllers=checker())

    assert not operator.proxy.writes()

    async def all_told():
        told = await events(hub, NOT_CHECKED)
        return len(told) == 3 and " ".join(told)

    told = await eventually(all_told)
    assert all(cause in told for cause in ("gRPC", "SOCKS", "hubApiServerHostAlias"))
