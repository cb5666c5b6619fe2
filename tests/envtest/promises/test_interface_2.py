"""What release 0.2.0 added for programs. Never change or remove an entry of these tables."""

import pytest
import yaml

from deploy.chart_files import CHART
from ocm_async.cli import app
from tests.envtest.deploy.helm import Helm, environ_of, pod_of
from tests.envtest.harness.command import ocm_async
from tests.envtest.harness.operator import parse_options
from tests.envtest.promises.stored import load
from tests.envtest.promises.test_interface import SHARED_FLAGS, labels_of, offered_flags

CONNECTION = {
    flag: SHARED_FLAGS[flag]
    for flag in (
        *("kubeconfig", "context", "kube-api-qps", "request-timeout", "watch-timeout"),
        "addon-api-version",
    )
}
MANAGER = {
    "restore-window": 600,
    "manager-account": "open-cluster-management-hub/addon-manager-controller-sa",
}
FLAGS = {
    "run": MANAGER,
    "check": MANAGER,
    "plan": MANAGER | {"file": None},
    "status": CONNECTION | {"output": "text", "watch": False, "wait": False, "timeout": None},
    "explain": CONNECTION | {"output": "text"},
}
SHORT_FLAGS = {"plan": {"-f", "-o"}, "status": {"-o", "-w"}, "explain": {"-o"}}
MANAGER_GROUP = {
    *("addon-token", "addon-annotations", "addon-install", "addon-owner"),
    *("addon-rollout", "addon-registration", "addon-csr", "addon-template"),
}
METRICS = {
    "ocm_async_controller_standing_by": {"controller"},
    "ocm_async_rollout_clusters": {"addon", "phase"},
    "ocm_async_rollout_stopped": {"addon", "cause"},
}
CHART_VALUES = """
    role: addon-manager
    image: {repository: "", tag: "", pullPolicy: IfNotPresent}
    imagePullSecrets: []
    dryRun: false
    flags: {}
    replicas: 1
    resources: {}
    nodeSelector: {}
    tolerations: []
    affinity: {}
    topologySpreadConstraints: []
    priorityClassName: ""
    podLabels: {}
    podAnnotations: {}
    extraEnv: []
    extraVolumes: []
    extraVolumeMounts: []
    monitoring: {podMonitor: false, alerts: false, dashboard: false, labels: {}}
    multicluster: {crds: true, adminRole: false}
"""
CHART_ROLES = ("addon-manager", "hub", "managed", "multicluster")
COUNTS = {
    *("selected", "installed", "available", "upToDate", "inProgress", "waiting", "failed"),
    *("offline", "paused", "held", "rolledBack"),
}


def has(found, fields):
    return set(fields.split()) <= found.keys()


@pytest.mark.parametrize("command", FLAGS)
def test_each_command_keeps_its_flags_and_their_defaults(command):
    offered = offered_flags(command)
    assert {flag: offered[f"--{flag}"] for flag in FLAGS[command]} == FLAGS[command]
    assert SHORT_FLAGS.get(command, set()) <= offered.keys()


def test_the_commands_keep_their_arguments():
    def arguments(*words):
        return app.parse_args(words, exit_on_error=False)[1].args

    assert arguments("status", "logs") == ("logs",)
    assert arguments("explain", "c1", "logs") == ("c1", "logs")
    for shell in ("bash", "zsh", "fish"):
        assert arguments("completion", shell) == (shell,)


def test_the_manager_group_holds_the_same_controllers():
    for choice in ("addon-manager", ",".join(MANAGER_GROUP)):
        chosen = parse_options(f"--controllers={choice}").chosen().controllers
        assert {it.name for it in chosen} == MANAGER_GROUP


def test_the_chart_keeps_its_values_and_their_defaults():
    def kept(promised, offered):
        if isinstance(promised, dict) and promised:
            return {key: kept(it, offered[key]) for key, it in promised.items()}
        return offered

    promised = yaml.safe_load(CHART_VALUES)
    del promised["multicluster"]["adminRole"]  # it is only accepted; CHANGELOG.md has the step
    assert kept(promised, yaml.safe_load((CHART / "values.yaml").read_text())) == promised


@pytest.mark.parametrize("role", CHART_ROLES)
async def test_the_chart_takes_each_role_with_flags_and_every_value(role, tmp_path):
    values = yaml.safe_load(CHART_VALUES) | {"role": role, "dryRun": True, "flags": {"workers": 7}}
    values["image"]["repository"] = "example.com/ocm-async"

    environ = environ_of(pod_of(await Helm(tmp_path).template(**values)))

    assert (environ["OCM_ASYNC_WORKERS"], environ["OCM_ASYNC_DRY_RUN"]) == ("7", "true")


async def test_each_metric_keeps_its_name_and_labels(hub, lab):
    await load(hub, "format_2/rolled_back.yaml")
    operator = await lab.start(hub, "--controllers=addon-manager")

    text = (await operator.fetch("/metrics"))[1]

    assert {name: labels_of(name, text) for name in METRICS} == METRICS
    for cause in ("halted", "frozen", "rolled-back"):
        assert f'ocm_async_rollout_stopped{{addon="logs",cause="{cause}"}}' in text


async def test_the_json_of_status_and_explain_keeps_its_fields(hub):
    await load(hub, "format_2/half_done.yaml")
    unavailable = {"type": "Available", "status": "False", "reason": "Down", "message": "no pods"}
    unavailable["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    await hub.patch_status("ManagedClusterAddOn", "c3/logs", {"conditions": [unavailable]})
    flags = ("-o", "json", f"--kubeconfig={hub.plane.kubeconfig}")

    status, explained = (
        await ocm_async("status", *flags),
        await ocm_async("explain", "c1", "logs", *flags),
    )

    assert (status.status, status.json()["outOfDate"]) == (0, None)
    [addon] = status.json()["addons"]
    [placement] = addon["placements"]
    assert has(addon, "name state counts placements notes failures offline held")
    assert (placement["placement"], placement["state"]) == ("default/all", "progressing")
    assert has(placement["groups"][0], "index title mandatory counts")
    assert all(it["counts"].keys() >= COUNTS for it in (addon, placement, *placement["groups"]))
    assert has(addon["failures"][0], "cause clusters")
    found = explained.json()
    assert (explained.status, found["cluster"], found["addon"]) == (0, "c1", "logs")
    assert found["cause"] is None
    assert all(has(link, "step verdict message cause fix") for link in found["links"])
    assert {link["verdict"] for link in found["links"]} == {"ok", "warning"}


async def test_the_json_of_plan_keeps_its_new_fields(hub):
    await load(hub, "format_2/held_uninstall.yaml")
    flags = ("-o", "json", f"--kubeconfig={hub.plane.kubeconfig}", "--controllers=addon-install")

    done = await ocm_async("plan", "--cluster=c2", *flags)

    plan = done.json()
    assert (done.status, plan["summary"]["held"]) == (1, 1)
    assert has(plan, "held warnings notices explanations")
    assert has(plan["held"][0], "controller key cluster addon message")
    assert plan["explanations"][0]["cause"] == "Held"


async def test_the_json_of_a_preview_keeps_its_fields(hub, tmp_path):
    await load(hub, "format_2/half_done.yaml")
    edited = await hub.get("AddOnTemplate", "v3") | {"metadata": {"name": "v2"}}
    edited["apiVersion"] = "addon.open-cluster-management.io/v1alpha1"
    (file := tmp_path / "edit.yaml").write_text(yaml.safe_dump(edited))

    done = await ocm_async("plan", "-f", file, "-o", "json", f"--kubeconfig={hub.plane.kubeconfig}")

    preview = done.json()["preview"]
    [edit], [effect] = preview["objects"], preview["effects"]
    assert (done.status, edit["action"], has(edit, "object where")) == (1, "update", True)
    assert has(effect, "of gain lose change held waves notReached diffs warnings errors")
    assert has(effect["waves"][0], "placement groups clusters")
    assert has(effect["diffs"][0], "clusters lines")
