import os
from pathlib import Path

import pytest
from pydantic import ValidationError

from ocm_async.apis.core import Namespace, Secret, to_base64
from ocm_async.kube.errors import ConfigError
from ocm_async.multicluster.agent.route import route_to_admin
from ocm_async.multicluster.identity import cluster_name
from ocm_async.multicluster.settings import Settings
from ocm_async.runtime.cache.store import Store
from ocm_async.sandbox.crds import read_definitions

KUBECONFIG = """
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://admin.invalid/k8s/clusters/local"}}]
users: [{name: u, user: {%s}}]
"""


class Secrets:
    """A cache of Secrets in verrazzano-system."""

    def __init__(self, namespace="verrazzano-system", kubeconfig=None, **names):
        self.store = Store()
        for which, name in names.items():
            values = {"managed-cluster-name": name, "admin-kubeconfig": kubeconfig}
            secret = Secret(
                namespace=namespace,
                name=f"verrazzano-{which.replace('_', '-')}",
                data={key: to_base64(it.encode()) for key, it in values.items() if it},
            )
            self.store.put(secret.key, secret)

    def cached(self, source):
        return self.store


@pytest.mark.parametrize(
    ("flag", "secrets", "name"),
    [
        ("a", Secrets(cluster_registration="b"), "a"),
        (None, Secrets(cluster_registration="b\n", cluster_agent="c"), "b"),
        (None, Secrets(cluster_agent="c", local_registration="local"), "c"),
        (None, Secrets(local_registration="d"), "d"),
        (None, Secrets("elsewhere", cluster_registration="b"), "local"),
        ("local", Secrets(), "local"),
    ],
)
def test_the_cluster_name(flag, secrets, name):
    assert cluster_name(Settings(cluster_name=flag), secrets) == name


def test_only_an_absent_secret_gives_way_to_the_next():
    with pytest.raises(ConfigError, match="verrazzano-cluster-registration has no managed-cluster"):
        cluster_name(Settings(), Secrets(cluster_registration="", cluster_agent="c"))


async def test_the_agent_goes_by_the_reconcilers_name():
    secrets = Secrets(
        kubeconfig=KUBECONFIG % "token: t", cluster_registration="b", cluster_agent="c"
    )

    route = await route_to_admin(Settings(), secrets)

    assert route.name == "b"
    assert route.connection.server == "https://admin.invalid/k8s/clusters/local"


async def test_without_a_kubeconfig_the_agent_is_off():
    assert await route_to_admin(Settings(cluster_name="east"), Secrets()) is None


@pytest.mark.parametrize(
    ("kubeconfig", "name", "error"),
    [
        (None, "east", "has no admin-kubeconfig"),
        ("{}", "east", "the kubeconfig in Secret verrazzano-system/verrazzano-cluster-agent"),
        (KUBECONFIG % "tokenFile: token", "east", "sets tokenFile, which is never honoured"),
        (KUBECONFIG.replace("admin.", "admin..") % "token: t", "east", "host name in server"),
        (KUBECONFIG % "token: t", "local", "cannot be called local"),
    ],
)
async def test_an_unusable_agent_secret_names_its_fault(kubeconfig, name, error):
    with pytest.raises(ConfigError, match=error):
        await route_to_admin(Settings(), Secrets(kubeconfig=kubeconfig, cluster_agent=name))


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ({"cluster_name": " east"}, "no space around it"),
        ({"cluster_name": "local", "admin_kubeconfig": "f"}, "local is the admin cluster"),
        ({"admin_kubeconfig": "f", "admin_kubeconfig_secret": "a/b"}, "not both"),
        ({"admin_kubeconfig_secret": "name"}, "expected NAMESPACE/NAME"),
        ({"sync_namespaces": "a,,b"}, "'' is not a namespace"),
        ({"sync_namespaces": "a,kube-system"}, "kube-system is never synced"),
        ({"sync_namespaces": "a", "sync_namespace_selector": "b"}, "not both"),
        ({"sync_namespace_selector": "a!=b"}, "neither KEY=VALUE nor KEY"),
        ({"sync_namespace_selector": "a=1,a=2"}, "given twice"),
    ],
)
def test_bad_flags(flags, error):
    with pytest.raises(ValidationError, match=error):
        Settings(**flags)


@pytest.mark.parametrize(
    ("flags", "selected"),
    [
        ({}, {"managed"}),
        ({"sync_namespaces": "*"}, {"managed", "web", "plain"}),
        ({"sync_namespaces": "plain, absent"}, {"plain"}),
        ({"sync_namespace_selector": "example.com/tier"}, {"web"}),
        ({"sync_namespace_selector": "example.com/tier==web,verrazzano-managed"}, set()),
    ],
)
def test_the_namespaces_that_are_followed(flags, selected):
    local = [
        Namespace(name="kube-system", labels={"verrazzano-managed": "true"}),
        Namespace(name="managed", labels={"verrazzano-managed": "true"}),
        Namespace(name="web", labels={"example.com/tier": "web"}),
        Namespace(name="plain"),
    ]

    assert {it.name for it in local if Settings(**flags).scope().selects(it)} == selected


@pytest.mark.skipif(not os.environ.get("OCM_ASYNC_TEST_CRDS"), reason="needs Verrazzano's CRDs")
def test_our_crds_accept_what_verrazzanos_do():
    def undescribed(node):
        if not isinstance(node, dict):
            return sorted(node) if isinstance(node, list) else node
        own = ("description", "observedGeneration")
        kept = {key: it for key, it in node.items() if it != {"observedGeneration": -1}}
        return {key: undescribed(it) for key, it in kept.items() if key not in own}

    def contracts(folder):
        specs = (it["spec"] for it in read_definitions(folder))
        return {
            spec["names"]["kind"]: [
                spec["names"],
                spec["scope"],
                *(
                    (it["name"], it["subresources"], undescribed(it["schema"]))
                    for it in spec["versions"]
                ),
            ]
            for spec in specs
            if spec["group"] == "clusters.verrazzano.io"
        }

    ours = contracts(Path(__file__).parents[3] / "deploy/chart/files/multicluster-crds")

    assert len(ours) == 2
    assert ours == contracts(Path(os.environ["OCM_ASYNC_TEST_CRDS"]))
