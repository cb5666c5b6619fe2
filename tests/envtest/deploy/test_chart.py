"""The chart is installed with helm, and the operator runs with its account and its settings."""

import pytest

from deploy.chart_files import CHART
from ocm_async.runtime.rights import EVENT_RIGHTS, lease_rights
from ocm_async.sandbox.work_agent import work_agent
from tests.envtest.deploy.helm import NAMESPACE, Helm, environ_of, pod_of
from tests.envtest.harness.access import until_allowed
from tests.envtest.harness.command import ocm_async
from tests.envtest.multicluster.wrappers import admit, delivery_ref
from tests.envtest.support import scenario

RESTRICTED = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
OURS = {"app.kubernetes.io/name": "ocm-async"}
KINDS = ("Deployment", "PodDisruptionBudget", "ServiceAccount")
KINDS += ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


@pytest.fixture
def helm(tmp_path):
    return Helm(tmp_path)


@pytest.fixture
def as_the_pod(lab, monkeypatch, tmp_path):
    """Starts the installed operator, once its pod has been admitted and `check` has passed."""

    async def start(cluster):
        pod = pod_of([await cluster.get("Deployment", f"{NAMESPACE}/ocm-async")])
        body = {"metadata": {"name": "operator"}, "spec": pod}
        await cluster.client.post(f"/api/v1/namespaces/{NAMESPACE}/pods", body, dry_run=True)
        assert "runAs" not in str(pod).replace("runAsNonRoot", "")
        environ, account = environ_of(pod), f"{NAMESPACE}/{pod['serviceAccountName']}"
        for right in (EVENT_RIGHTS[0], lease_rights(NAMESPACE, environ["OCM_ASYNC_LEASE_NAME"])[0]):
            await until_allowed(cluster, account, right)
        token = await cluster.token_for(account)
        (config := tmp_path / "kubeconfig").write_text(cluster.plane.kubeconfig_text(token))
        checked = await ocm_async("check", f"--kubeconfig={config}", environ=environ)
        assert (checked.status, "may not" in checked.out) == (0, False), checked.out
        with monkeypatch.context() as patch:
            for name, value in environ.items():
                patch.setenv(name, value)
            return await lab.start(cluster, token=token, elect=True)

    return start


async def left_behind(cluster):
    return [kind for kind in KINDS if await cluster.all(kind, labels=OURS)]


async def test_the_addon_manager_goes_from_a_dry_run_to_work_and_away(hub, helm, as_the_pod):
    await hub.create("Namespace", NAMESPACE, labels=RESTRICTED)
    await hub.ensure_namespace("open-cluster-management-hub")
    await scenario.prepare(hub)

    notes = await helm.install(hub, dryRun=True)
    assert f"kubectl --namespace {NAMESPACE} exec deployment/ocm-async -- ocm-async plan" in notes
    operator = await as_the_pod(hub)
    assert operator.metric("ocm_async_changes_total", result="planned") > 0
    assert operator.proxy.writes() == []
    await operator.stop()

    assert "dry run" not in await helm.install(hub, replicas=2)
    assert await left_behind(hub) == list(KINDS)
    operator = await as_the_pod(hub)
    async with work_agent(hub):
        await scenario.until_released(hub, 1)
    assert [str(it) for it in operator.proxy.requests if it.status == 403] == []
    await operator.stop()

    await helm.succeed("uninstall", "ocm-async", cluster=hub)
    assert await left_behind(hub) == []
    assert len(await hub.all("ManifestWork")) == len(scenario.CLUSTERS)


@pytest.mark.parametrize("role", ["hub", "managed"])
async def test_the_other_roles_of_ocm_start(hub, helm, as_the_pod, role):
    await hub.create("Namespace", NAMESPACE, labels=RESTRICTED)
    await helm.install(hub, role=role)
    operator = await as_the_pod(hub)
    assert (await operator.fetch("/readyz"))[0] == 200
    assert await hub.get("Lease", f"{NAMESPACE}/ocm-async-{role}")


async def test_the_multicluster_crds_and_their_objects_outlive_it(own_cluster, helm, as_the_pod):
    cluster = await own_cluster()
    await cluster.create("Namespace", NAMESPACE, labels=RESTRICTED)
    await helm.install(cluster, role="multicluster")
    await cluster.all("Delivery")
    await admit(cluster, "east", "default")
    spec = {
        "template": {"data": {"a": "b"}},
        "placement": {"clusters": [{"name": "local"}, {"name": "east"}]},
    }
    await cluster.create("MultiClusterConfigMap", "default/settings", spec=spec)
    operator = await as_the_pod(cluster)
    await cluster.until("ConfigMap", "default/settings")
    delivery = await cluster.until("Delivery", ref := delivery_ref("east", ref="default/settings"))
    await operator.stop()

    await helm.succeed("uninstall", "ocm-async", cluster=cluster)
    assert await left_behind(cluster) == []
    await helm.succeed("install", "other", CHART, values={"role": "multicluster"}, cluster=cluster)
    await helm.install(cluster, role="multicluster")  # takes the CRDs over again
    await helm.install(cluster, role="multicluster", multicluster={"crds": False})

    kept = await cluster.all("CustomResourceDefinition")
    assert ["deletionTimestamp" in it["metadata"] for it in kept] == [False] * 3
    assert await cluster.get("MultiClusterConfigMap", "default/settings")
    assert await cluster.get("Delivery", ref) == delivery
    assert await cluster.get("RoleBinding", f"{delivery['metadata']['namespace']}/ocm-async-agent")
