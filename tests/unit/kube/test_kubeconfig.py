import base64
import json
import os
from pathlib import Path

import pytest
import yaml

from ocm_async.kube.connection import choose_proxy
from ocm_async.kube.errors import ConfigError
from ocm_async.kube.kubeconfig import UnsafeKubeconfig, from_secret, load

SECRET = "s3cr3t-value"
SERVER = "https://hub.example:6443"


def config(user=None, cluster=None, name="a", current=True):
    return {
        "clusters": [{"name": name, "cluster": {"server": SERVER, **(cluster or {})}}],
        "users": [{"name": name, "user": {"token": SECRET} if user is None else user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name if current else "",
    }


def text(**options):
    return yaml.safe_dump(config(**options))


@pytest.fixture
def save(tmp_path):
    def save(content, name="config"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


FORMS = {
    "plain": text(),
    "crlf": text().replace("\n", "\r\n"),
    "byte-order mark": text().encode("utf-8-sig"),
    "utf-16": text().encode("utf-16"),
    "json": json.dumps(config()),
    "json with tabs and a mark": json.dumps(config(), indent="\t").encode("utf-8-sig"),
    "document markers": f"---\n{text()}---\n",
    "nulls and unknown keys": f"{text()}preferences: null\nextensions: []\n",
    "numeric names": text(name=123),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_the_forms_that_people_save(save, content):
    connection = load(save(content), environ={})
    assert (connection.server, connection.token) == (SERVER, SECRET.encode())
    assert SECRET not in repr(connection)


def test_of_several_files_the_first_decides_and_missing_ones_are_skipped(save):
    first = save(text(cluster={"server": "https://first"}), "1")
    second = save(text(name="b", cluster={"server": "https://second"}), "2")
    namesake = save(text(cluster={"server": "https://namesake"}), "3")
    environ = {"KUBECONFIG": os.pathsep.join(["/no/such/file", first, "", second, namesake])}

    assert load(environ=environ).server == "https://first"
    assert load(context="b", environ=environ).server == "https://second"


def test_relative_paths_belong_to_the_file_that_holds_them(save, tmp_path):
    whole = config({"tokenFile": "token"}, {"certificate-authority": "ca.crt"})
    users = save(json.dumps({"users": whole.pop("users")}), "users/config")
    connection = load(
        os.pathsep.join([save(json.dumps(whole), "clusters/config"), users]), environ={}
    )
    assert connection.authority == tmp_path / "clusters/ca.crt"
    assert connection.token == tmp_path / "users/token"
    with_plugin = save(text(user={"exec": {"command": "./login"}}), "users/config")
    assert load(with_plugin, environ={}).plugin.command == str(tmp_path / "users/login")


def test_the_order_is_flag_variable_pod_home(save, tmp_path):
    save("token", "account/token")
    save(text(cluster={"server": "https://home"}), ".kube/config")
    environ = {
        "KUBECONFIG": save(text(cluster={"server": "https://variable"}), "variable"),
        "KUBERNETES_SERVICE_HOST": "fd00::1",
        "HOME": str(tmp_path),
    }

    def server(flag=None):
        return load(flag, environ=environ, service_account=tmp_path / "account").server

    assert server(save(text())) == SERVER
    assert server() == "https://variable"
    del environ["KUBECONFIG"]
    assert server() == "https://[fd00::1]:443"
    del environ["KUBERNETES_SERVICE_HOST"]
    assert server() == "https://home"


BROKEN = {
    "sets no current-context": "",
    "not valid YAML at line 2": f"users:\n- token: {SECRET}: [",
    "not a kubeconfig": SECRET,
    "not UTF-8": b"\xff\x00\x80",
    "client-key-data: Value error, not valid base64": text(user={"client-key-data": SECRET}),
    "users.0.user.token": text(user={"token": [SECRET]}),
    "missing user": json.dumps(config() | {"users": []}),
    "has no context 'z'": json.dumps(config() | {"current-context": "z"}),
    "no server": text(cluster={"server": ""}),
    "must not hold a user name": text(cluster={"server": f"https://me:{SECRET}@hub"}),
    "SOCKS": text(cluster={"proxy-url": f"socks5://me:{SECRET}@proxy"}),
    "given together": text(user={"client-certificate": "a.crt"}),
    "user name and password": text(user={"username": "me", "password": SECRET}),
    "larger than 2 MiB": "#" * 3_000_000,
    "nests deeper": "a: " + "[" * 200,
    "an alias refers": "a: &a [*a]",
    "YAML nodes": "a: [" + "x," * 200_000 + "]",
}


@pytest.mark.parametrize(("cause", "content"), BROKEN.items(), ids=BROKEN)
def test_a_broken_file_is_named_with_the_cause_and_no_secret(save, cause, content):
    with pytest.raises(ConfigError) as raised:
        load(path := save(content), environ={})
    assert cause in str(raised.value)
    assert path in str(raised.value)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ("exec", {"user": {"exec": {"command": SECRET}}}),
        ("auth-provider", {"user": {"auth-provider": {"name": "oidc"}}}),
        ("tokenFile", {"user": {"tokenFile": SECRET}}),
        ("client-certificate", {"user": {"client-certificate": SECRET}}),
        ("client-key", {"user": {"client-key": SECRET}}),
        ("certificate-authority", {"cluster": {"certificate-authority": SECRET}}),
    ],
)
def test_a_kubeconfig_from_a_secret_runs_nothing_and_reads_nothing(field, options):
    with pytest.raises(UnsafeKubeconfig) as raised:
        from_secret(text(**options).encode())
    assert raised.value.field == field
    assert SECRET not in str(raised.value)


def test_the_secrets_own_keys_replace_paths_but_not_inline_data():
    user = {
        "client-certificate": "tls.crt",
        "client-key-data": base64.b64encode(b"inline").decode(),
    }
    connection = from_secret(text(user=user).encode(), b"certificate", b"key")
    assert (connection.certificate, connection.key) == (b"certificate", b"inline")
    assert not any(isinstance(value, Path) for value in vars(connection).values())


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("https://10.96.0.1", "", True),
        ("https://10.96.0.1", "example.com, 10.96.0.0/12", False),
        ("https://10.200.0.1", "10.96.0.0/12", True),
        ("https://[fd00::1]", "fd00::/8", False),
        ("https://api.example.com", "example.com", False),
        ("https://api.example.com", ".example.com", False),
        ("https://notexample.com", "example.com", True),
        ("https://hub:6443", "hub:6443", False),
        ("https://hub:6443", "hub:443", True),
        ("https://hub", "*", False),
        ("https://127.0.0.1", "", False),
        ("http://hub", "", False),
    ],
)
def test_the_proxy_is_chosen_as_go_chooses_it(server, no_proxy, proxied):
    chosen = choose_proxy(server, {"HTTPS_PROXY": "proxy:3128", "no_proxy": no_proxy})
    assert chosen == ("http://proxy:3128" if proxied else None)


@pytest.mark.parametrize("server", ["https://hub\\x", "https://h\u200bub", "https://[::1]x:1"])
def test_an_address_that_only_the_lenient_parser_takes_is_refused(server):
    with pytest.raises(ConfigError, match="not a valid"):
        from_secret(text(cluster={"server": server}).encode())
