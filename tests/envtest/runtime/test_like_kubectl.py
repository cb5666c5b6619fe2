"""Each kubeconfig is given to the real kubectl too, and must lead to the same user."""

import base64
import json
import os
import pty
import ssl
import sys
from datetime import UTC, datetime, timedelta

import anyio
import pytest
import yaml
from aiohttp import web
from cryptography.hazmat.primitives import hashes

from ocm_async.kube import kubeconfig
from ocm_async.kube.client import Client
from ocm_async.operator.clustermanager import rotation
from ocm_async.pki import pem, signing
from ocm_async.sandbox.binaries import find_binary
from ocm_async.sandbox.processes import free_port
from tests.envtest.harness.command import run
from tests.envtest.runtime.test_credentials import account_token, who_am_i

OTHER = "system:serviceaccount:default:other"
PLUGIN = """
import json, os, sys
info = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
with open(sys.argv[2], "a") as told:
    print(json.dumps(info["spec"]), file=told)
print("log in at https://login.example", file=sys.stderr, flush=True)
token = input() if info["spec"]["interactive"] else sys.argv[1]
print(json.dumps(info | {"status": {"token": token}}))
"""


def plugin(token, folder, **fields):
    return {
        "apiVersion": "client.authentication.k8s.io/v1",
        "interactiveMode": "Never",
        "command": sys.executable,
        "args": ["-c", PLUGIN, token, str(folder / "told")],
    } | fields


def save(plane, folder, user=None, cluster=None, context="sandbox"):
    config = yaml.safe_load(plane.kubeconfig_text(plane.token))
    config["users"][0]["user"] = user or config["users"][0]["user"]
    config["clusters"][0]["cluster"] = cluster or config["clusters"][0]["cluster"]
    config["contexts"][0]["name"] = config["current-context"] = "CONTEXT"
    (path := folder / "config").write_text(yaml.safe_dump(config).replace("CONTEXT", context))
    return path


async def kubectl(path, *arguments):
    flags = f"--kubeconfig={path}", f"--cache-dir={path.parent / 'cache'}"
    done = await run(await find_binary("kubectl"), *flags, *arguments)
    assert done.status == 0, done.err
    return done.out


async def users_of(path):
    theirs = await kubectl(path, "auth", "whoami", "-ojsonpath={.status.userInfo.username}")
    async with Client(kubeconfig.load(str(path))) as client:
        return theirs, await who_am_i(client)


async def test_of_several_credentials_the_same_one_wins(hub, tmp_path):
    token, other = hub.plane.token, await account_token(hub, "other")
    (tmp_path / "other").write_text(other)
    (tmp_path / "empty").write_text("\n")
    certificate, key = map(str, hub.plane.authority.issue("holder"))
    login = {"exec": plugin(other, tmp_path)}
    cases = [
        (login | {"token": token}, "admin"),
        (login | {"client-certificate": certificate, "client-key": key}, "holder"),
        ({"exec": plugin(token, tmp_path), "tokenFile": "other"}, OTHER),
        ({"token": token, "tokenFile": "missing"}, "admin"),
        ({"token": token, "tokenFile": "empty"}, "admin"),
        ({"token": token, "tokenFile": "other"}, OTHER),
    ]
    for user, name in cases:
        assert await users_of(save(hub.plane, tmp_path, user)) == (name, name), list(user)
    assert not (tmp_path / "told").exists()


@pytest.mark.parametrize("name", ["2024-01-01", "2024-01-01T10:00:00Z", "12:30", "="])
async def test_a_name_that_looks_like_something_else_is_text(hub, tmp_path, name):
    path = save(hub.plane, tmp_path, context=name)
    assert await users_of(path) == ("admin", "admin")
    assert kubeconfig.load(str(path), context=name).server == hub.plane.url


async def test_a_server_with_a_path_and_a_query_under_an_intermediate_ca(hub, lab, tmp_path):
    now, key, asked = datetime.now(UTC), signing.new_key(), []
    root = rotation.new_signer(now)
    (issuer,) = pem.readable_certificates(root.certificates)
    intermediate = (
        signing.template(signing.name_of("intermediate"), key, now, now + timedelta(1), True)
        .issuer_name(issuer.subject)
        .sign(pem.key_of(issuer, root.key), hashes.SHA256())
    )
    signer = signing.Pair(pem.certificates_text([intermediate]), pem.key_text(key))
    (tmp_path / "ca.crt").write_bytes(signer.certificates)
    (tmp_path / "served").write_bytes(b"".join(rotation.new_serving(signer, "localhost", now)))
    context, port = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), free_port()
    context.load_cert_chain(tmp_path / "served")

    async def answer(request):
        asked.append((request.path, request.query.get("tenant")))
        return web.json_response(await hub.client.get("/version"))

    await (runner := web.ServerRunner(web.Server(answer), shutdown_timeout=0.01)).setup()
    lab.stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=context).start()
    server = f"https://localhost:{port}/clusters/c1/?tenant=a"
    path = save(hub.plane, tmp_path, cluster={"server": server, "certificate-authority": "ca.crt"})

    await kubectl(path, "version")
    async with Client(kubeconfig.load(str(path))) as client:
        await client.get("/version")

    assert asked == [("/clusters/c1/version", None)] * 2


async def test_a_plugin_is_told_of_a_ca_that_is_a_file(hub, tmp_path):
    cluster = {"server": hub.plane.url, "certificate-authority": str(hub.plane.authority.file)}
    user = {"exec": plugin(hub.plane.token, tmp_path, provideClusterInfo=True)}

    assert await users_of(save(hub.plane, tmp_path, user, cluster)) == ("admin", "admin")

    theirs, ours = (
        json.loads(it)["cluster"] for it in (tmp_path / "told").read_text().splitlines()
    )
    assert ours == {key: value for key, value in theirs.items() if value}
    assert base64.b64decode(ours["certificate-authority-data"]).startswith(b"-----BEGIN")


@pytest.mark.parametrize("program", ["kubectl", "ocm-async"])
async def test_a_plugin_prompts_on_the_terminal(hub, tmp_path, program):
    user = {"exec": plugin("not the token", tmp_path, interactiveMode="IfAvailable")}
    command = [await find_binary("kubectl"), "get", "--raw=/api"]
    if program == "ocm-async":
        command = [sys.executable, "-m", "ocm_async", "plan", "--controllers=addon-owner"]
    terminal, side = pty.openpty()
    os.write(terminal, f"{hub.plane.token}\n".encode())
    flag = f"--kubeconfig={save(hub.plane, tmp_path, user)}"

    done = await anyio.run_process([*command, flag], stdin=side, stderr=side, check=False)

    shown = os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(side)
    assert done.returncode == 0, shown
    assert b"log in at https://login.example" in shown


@pytest.mark.parametrize("in_pod", [False, True])
async def test_what_a_plugin_says_is_shown_but_kept_out_of_a_pods_log(
    hub, tmp_path, capfd, monkeypatch, in_pod
):
    if in_pod:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    path = save(hub.plane, tmp_path, {"exec": plugin(hub.plane.token, tmp_path)})
    async with Client(kubeconfig.load(str(path))) as client:
        await who_am_i(client)
    assert ("log in at" in capfd.readouterr().err) != in_pod
