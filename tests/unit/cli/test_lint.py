import pytest

from tests.envtest.harness.command import ocm_async

TEMPLATE = """\
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: AddOnTemplate
metadata: {name: logs-1}
spec:
  addonName: logs
  agentSpec:
    workload:
      manifests:
        - apiVersion: v1
          kind: Secret
          metadata: {name: login, namespace: logs}
          stringData: {password: hunter2, level: "{{LEVEL}}", legend: "{{pod}}"}
        - apiVersion: apps/v1
          kind: Deployment
          metadata: {name: agent, namespace: logs}
          spec:
            replicas: 1
"""
CONFIG = """\
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: AddOnDeploymentConfig
metadata: {name: tuning, namespace: default}
spec:
  agentInstallNamespace: ""
  customizedVariables:
    - name: LEVEL
      value: debug
"""
ADDON = """\
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ClusterManagementAddOn
metadata: {name: logs}
"""


@pytest.fixture
def lint(tmp_path, kubectl_on_path):
    def run(*flags, **texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.yaml").write_text(text)
        return ocm_async("lint", tmp_path, *flags, environ={"KUBECONFIG": str(tmp_path / "none")})

    return run


def places(done):
    return [
        (it["file"].rpartition("/")[2], it["line"], it["severity"])
        for it in done.json()["problems"]
    ]


async def test_clean_files_pass_with_no_hub(lint):
    done = await lint("--strict", template=TEMPLATE, config=CONFIG)
    assert (done.status, done.out) == (0, "Errors: 0. Warnings: 0.\n")


async def test_every_error_has_its_file_line_cause_and_remedy(lint, tmp_path):
    broken = TEMPLATE.replace("name: login", "generateName: login-").replace("s: 1", 's: "{{N}}"')
    done = await lint(template=broken, config=CONFIG)

    assert done.status == 1
    assert done.out.splitlines()[:3] == [
        f"{tmp_path}/template.yaml:9: error: Secret logs/: a ManifestWork cannot hold generateName",
        "  fix: give it a name instead",
        f"{tmp_path}/template.yaml:13: error: Deployment logs/agent: "
        "spec.replicas has the wrong type",
    ]
    assert "hunter2" not in done.out + done.err


async def test_what_only_the_author_can_decide_is_a_warning_at_its_place(lint):
    config = CONFIG.replace('  agentInstallNamespace: ""\n', "").replace("debug", r"C:\temp")
    done = await lint("-o", "json", template=TEMPLATE, config=config)

    assert (done.status, places(done)) == (
        0,
        [("config.yaml", 4, "warning"), ("config.yaml", 7, "warning")],
    )
    assert (await lint("--strict")).status == 1


async def test_a_config_that_its_add_on_does_not_name_gives_no_values(lint):
    done = await lint("-o", "json", all="---\n".join((CONFIG, TEMPLATE, ADDON)))
    assert places(done) == [("all.yaml", 18, "warning")]


async def test_a_config_is_checked_without_a_template(lint):
    done = await lint("-o", "json", config=CONFIG.replace("debug", "3"))
    assert (done.status, places(done)) == (1, [("config.yaml", 8, "error")])


async def test_files_with_nothing_to_check_are_no_success(lint):
    done = await lint(addon=ADDON)
    assert (done.status, done.out) == (2, "")
    assert "no AddOnTemplate" in done.err
