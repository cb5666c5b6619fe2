"""What release 0.1.0 offered to programs. Add to these tables; never change or remove an entry."""

import pytest

from ocm_async.cli import app
from ocm_async.sandbox import fleet, placements
from tests.envtest.harness.command import ocm_async
from tests.envtest.harness.operator import parse_options

SHARED_FLAGS = {
    "kubeconfig": None,
    "context": None,
    "kube-api-qps": 0,
    "request-timeout": 30,
    "watch-timeout": 60,
    "addon-api-version": None,
    "controllers": None,
    "source-namespace": "open-cluster-management",
    "uninstall-delay": 5,
    "uninstall-brake": True,
    "uninstall-brake-percent": 25,
    "uninstall-brake-clusters": 10,
    "uninstall-brake-window": 300,
    "recheck-period": 30,
    "cluster-name": None,
    "admin-kubeconfig": None,
    "admin-kubeconfig-secret": "verrazzano-system/verrazzano-cluster-agent",
    "sync-namespaces": None,
    "sync-namespace-selector": "verrazzano-managed=true",
    "create-namespaces": False,
}
LEASE_FLAGS = {
    "leader-elect": True,
    "namespace": None,
    "lease-name": "ocm-async",
    "lease-duration": 15,
    "renew-deadline": 10,
    "retry-period": 2,
}
RUN_FLAGS = {
    "dry-run": False,
    "http-address": "127.0.0.1:8080",
    "workers": 32,
    "resync-period": 600,
    "discovery-period": 10,
    "fight-threshold": 5,
    "log-format": None,
    "log-level": "info",
}
FLAGS = {
    "run": SHARED_FLAGS | LEASE_FLAGS | RUN_FLAGS,
    "plan": SHARED_FLAGS | {"output": "text", "cluster": None, "addon": None},
    "check": SHARED_FLAGS | LEASE_FLAGS,
    "demo": {"keep": False},
}
GROUPS = {
    "addon": {
        *("addon-token", "addon-annotations", "addon-install", "addon-owner"),
        *("addon-tls-config", "addon-pull-secret"),
    },
    "operator": {
        *("klusterlet-status", "klusterlet-connection"),
        *("clustermanager-status", "clustermanager-certificates"),
    },
    "multicluster": {
        *("multicluster-configmap", "multicluster-configmap-agent"),
        *("multicluster-secret", "multicluster-secret-agent"),
    },
}
METRICS = """
    controller_runtime_reconcile_total controller result
    controller_runtime_reconcile_errors_total controller
    controller_runtime_terminal_reconcile_errors_total controller
    controller_runtime_reconcile_panics_total controller
    controller_runtime_reconcile_time_seconds controller le
    controller_runtime_max_concurrent_reconciles controller
    controller_runtime_active_workers controller
    workqueue_depth name controller
    workqueue_adds_total name controller
    workqueue_retries_total name controller
    workqueue_queue_duration_seconds name controller le
    workqueue_work_duration_seconds name controller le
    workqueue_unfinished_work_seconds name controller
    workqueue_longest_running_processor_seconds name controller
    rest_client_requests_total code method host
    leader_election_master_status name
    ocm_async_build_info version
    ocm_async_controller_synced controller
    ocm_async_changes_total controller kind action result
    ocm_async_held_keys controller cause
    ocm_async_held_uninstalls addon
    ocm_async_write_fights_total controller kind manager
    ocm_async_cache_objects resource scope
    ocm_async_unreadable_objects resource scope
    ocm_async_paused_objects resource scope
    ocm_async_watch_age_seconds resource scope
    ocm_async_admin_link_up controller
    ocm_async_events_dropped_total
    ocm_async_event_loop_lag_seconds le
    ocm_async_event_loop_lag_max_seconds
"""
GROUP = "addon.open-cluster-management.io"


def offered_flags(command):
    arguments = app[command].assemble_argument_collection(parse_docstring=False)
    return {name: it.field_info.default for it in arguments for name in it.names}


def labels_of(series, metrics):
    line = next(it for it in metrics.splitlines() if it.startswith((f"{series}{{", f"{series} ")))
    pairs = line.partition("{")[2].partition("}")[0].split(",")
    return {it.partition("=")[0] for it in pairs if it}


@pytest.mark.parametrize("command", FLAGS)
def test_each_command_keeps_its_flags_and_their_defaults(command):
    offered = offered_flags(command)
    for flag, default in FLAGS[command].items():
        assert offered[f"--{flag}"] == default
        assert not isinstance(default, bool) or f"--no-{flag}" in offered
    assert command != "plan" or "-o" in offered


def test_each_flag_is_also_a_variable(monkeypatch):
    texts = {"addon-api-version": "v1beta1", "log-format": "json", "log-level": "debug"}
    texts |= {"http-address": ":9", "admin-kubeconfig-secret": "a/b", "retry-period": "1"}

    def another_value(flag, default):
        if isinstance(default, bool):
            return str(not default).lower()
        return texts.get(flag) or (str(default + 1) if isinstance(default, int) else "other")

    changed = {flag: another_value(flag, default) for flag, default in FLAGS["run"].items()}
    exclusive = ("admin-kubeconfig", "sync-namespaces")
    for flags in (changed.keys() - exclusive, exclusive):
        by_flag = parse_options(*(f"--{flag}={changed[flag]}" for flag in flags))
        with monkeypatch.context() as patch:
            for flag in flags:
                patch.setenv(f"OCM_ASYNC_{flag.upper().replace('-', '_')}", changed[flag])
            assert parse_options() == by_flag


def test_the_groups_and_the_default_set_keep_their_controllers():
    def chosen(*flags):
        return {it.name for it in parse_options("--log-level=info", *flags).chosen().controllers}

    assert chosen() == chosen(f"--controllers={','.join(GROUPS)}")
    for group, names in GROUPS.items():
        assert chosen(f"--controllers={group}") >= names
        assert chosen(f"--controllers={','.join(names)}") == names


async def test_the_routes_answer_and_each_metric_keeps_its_name_and_labels(hub, second, lab):
    await fleet.add_cluster(hub, "c1")
    await fleet.add_addon(hub, "c1/logs")
    await placements.define_addon(hub, "policy", "default/all")
    await placements.add_placement(hub, "default/all")
    managed = ("--cluster-name=edge", f"--admin-kubeconfig={second.plane.kubeconfig}")
    operator = await lab.start(hub, *managed, "--fight-threshold=2", elect=True)
    for _ in range(2):
        await hub.delete("Role", "c1/logs-token-role")
        await operator.idle()

    for route in ("/healthz", "/readyz"):
        assert await operator.fetch(route) == (200, "ok\n")
    assert "[+]addon-token: synced\n" in (await operator.fetch("/readyz?verbose"))[1]
    text = (await operator.fetch("/metrics"))[1]
    for name, *labels in map(str.split, METRICS.strip().splitlines()):
        series = f"{name}_bucket" if "le" in labels else name
        assert labels_of(series, text) == set(labels), name


async def test_the_json_plan_keeps_its_fields(hub):
    await fleet.add_cluster(hub, "c1", annotations={f"{GROUP}/v1alpha1-install-namespace": "mine"})
    await placements.define_addon(hub, "policy", "default/all")
    await placements.add_placement(hub, "default/all", ["c1"])
    await fleet.add_addon(hub, "c1/logs")
    await hub.create("ServiceAccount", "c1/logs-agent")

    done = await ocm_async(
        "plan", f"--kubeconfig={hub.plane.kubeconfig}", "--cluster=c1", "-o", "json"
    )

    plan = done.json()
    install = next(it for it in plan["changes"] if it["controller"] == "addon-install")
    assert done.status == 2
    assert install["after"]["spec"] == {"installNamespace": "mine"}
    assert install["after"]["metadata"]["ownerReferences"][0]["apiVersion"] == f"{GROUP}/v1alpha1"
    expected = {
        "action": "create",
        "kind": "ManagedClusterAddOn",
        "namespace": "c1",
        "name": "policy",
        "key": "policy",
        "reason": "a placement chooses its cluster",
        "paused": False,
        "dependsOnEarlierChange": False,
        "before": None,
    }
    assert {field: install[field] for field in expected} == expected
    (error,) = plan["errors"]
    assert (error["controller"], error["key"]) == ("addon-token", "c1/logs")
    assert "is not ours" in error["message"]
    assert plan["skipped"] == []
    assert {"controller", "key", "message"} <= plan["unchanged"][0].keys()
    counts = {"create": 2, "update": 1, "replace": 0, "delete": 0, "paused": 0, "errors": 1}
    assert counts.items() <= plan["summary"].items()
