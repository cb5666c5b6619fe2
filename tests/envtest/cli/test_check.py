import textwrap

import yaml

from ocm_async.runtime.rights import EVENT_RIGHTS, lease_rights
from tests.envtest.harness.access import grant, until_allowed
from tests.envtest.harness.command import ocm_async
from tests.envtest.harness.operator import parse_options

HOME = "open-cluster-management"


async def test_it_names_a_missing_right_and_its_fix_works(hub, tmp_path):
    [controller] = parse_options("--controllers=addon-token").chosen().controllers
    [lacking] = [right for right in controller.rights if right.verb == "subscribe"]
    held = [*controller.rights, *EVENT_RIGHTS, *lease_rights(HOME, "ocm-async")]
    file = tmp_path / "config"
    token = await grant(hub, [right for right in held if right != lacking])
    file.write_text(hub.plane.kubeconfig_text(token))
    command = ("check", f"--kubeconfig={file}", "--controllers=addon-token")

    failed = await ocm_async(*command)

    assert failed.status == 1
    assert "FAIL  addon-token (addon.open-cluster-management.io/v1alpha1" in failed.out
    assert "may not subscribe serviceaccounts/token" in failed.out

    advice = failed.out.partition("with these rules\n")[2].partition("ok  ")[0]
    [account] = await hub.all("ServiceAccount", HOME)
    name = account["metadata"]["name"]
    await hub.create("ClusterRole", "fix", rules=yaml.safe_load(textwrap.dedent(advice)))
    await hub.create(
        "ClusterRoleBinding",
        "fix",
        roleRef={"kind": "ClusterRole", "name": "fix"},
        subjects=[{"kind": "ServiceAccount", "namespace": HOME, "name": name}],
    )
    await until_allowed(hub, f"{HOME}/{name}", lacking)
    assert (await ocm_async(*command)).status == 0


async def test_it_names_missing_crds_and_a_missing_namespace(hub, lab):
    proxy = await lab.proxy(hub)
    proxy.fail("GET /apis/addon.open-cluster-management.io$", 404)
    command = ("check", f"--kubeconfig={lab.kubeconfig(proxy, hub.plane.token)}")

    by_default = await ocm_async(*command)
    assert by_default.status == 0
    assert "idle  addon-token\n      not served: managedclusteraddons" in by_default.out
    assert "ok    addon-tls-config" in by_default.out

    by_name = await ocm_async(*command, "--controllers=addon-token", "--namespace=nowhere")
    assert by_name.status == 1
    assert "FAIL  addon-token" in by_name.out
    assert "fix: kubectl create namespace nowhere" in by_name.out
    assert proxy.writes() == []


async def test_it_says_which_rights_are_missing_as_the_impersonated_account(hub, tmp_path):
    [controller] = parse_options("--controllers=addon-registration").chosen().controllers
    ours = [right for right in controller.rights if not right.account]
    file = tmp_path / "config"
    file.write_text(hub.plane.kubeconfig_text(await grant(hub, ours)))

    failed = await ocm_async("check", f"--kubeconfig={file}", "--controllers=addon-registration")

    account = "open-cluster-management-hub/addon-manager-controller-sa"
    assert failed.status == 1
    assert f"may not create rolebindings.rbac.authorization.k8s.io as {account}" in failed.out
    assert f"fix: bind a ClusterRole to {account} with these rules" in failed.out
    assert failed.out.count("(optional") == 1
