import re
import shutil
import sys
from pathlib import Path

import orjson
import pytest
import yaml

from ocm_async.sandbox.binaries import find_binary
from tests.envtest.harness.command import run

ROOT = Path(__file__).parents[3]
RULES = yaml.safe_load((ROOT / "deploy/chart/files/alerts/alerts.yaml").read_text())["spec"]
ALERTS = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}
DASHBOARD = orjson.loads((ROOT / "deploy/chart/files/dashboard/dashboard.json").read_bytes())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


@pytest.fixture
def promtool(tmp_path):
    binary = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
    assert binary, "promtool is missing; `make test` installs it"
    (tmp_path / "alerts.yaml").write_text(yaml.safe_dump(RULES))

    async def check(*arguments, document):
        (tmp_path / "input.yaml").write_text(yaml.safe_dump(document))
        done = await run(binary, *arguments, "input.yaml", cwd=tmp_path)
        assert done.status == 0, done.out + done.err

    return check


async def test_promtool_accepts_every_rule_and_every_dashboard_query(promtool):
    queries = [
        {"record": f"q{n}", "expr": it.replace("$__rate_interval", "5m")}
        for n, it in enumerate(QUERIES)
    ]
    groups = [*RULES["groups"], {"name": "dashboard", "rules": queries}]
    await promtool("check", "rules", document={"groups": groups})


async def test_a_standby_alone_raises_no_leader_and_beside_a_leader_does_not(promtool):
    def replica(pod, values):
        labels = f'job="ocm-async", namespace="ns", name="lease", pod="{pod}"'
        return {"series": f"leader_election_master_status{{{labels}}}", "values": values}

    firing = {
        "exp_labels": {"severity": "critical", "namespace": "ns", "name": "lease"},
        "exp_annotations": {
            "summary": "No replica holds the Lease lease, so nothing is reconciled."
        },
    }
    case = {
        "interval": "1m",
        "input_series": [replica("a", "1+0x5 0+0x10"), replica("b", "0+0x16")],
        "alert_rule_test": [
            {"eval_time": "5m", "alertname": "OcmAsyncNoLeader", "exp_alerts": []},
            {"eval_time": "10m", "alertname": "OcmAsyncNoLeader", "exp_alerts": [firing]},
        ],
    }
    await promtool("test", "rules", document={"rule_files": ["alerts.yaml"], "tests": [case]})


async def test_a_credential_that_is_not_renewed_raises_an_alert_before_it_ends(promtool):
    def gauge(name):
        labels = 'job="ocm-async", namespace="ns", controller="agent"'
        return {"series": f"ocm_async_admin_credential_{name}{{{labels}}}", "values": "3600+0x60"}

    name = "OcmAsyncAdminCredentialEnding"
    firing = {
        "exp_labels": {"severity": "warning", "namespace": "ns"},
        "exp_annotations": ALERTS[name]["annotations"],
    }
    case = {
        "interval": "1m",
        "input_series": [gauge("expiry_timestamp_seconds"), gauge("lifetime_seconds")],
        "alert_rule_test": [
            {"eval_time": "39m", "alertname": name, "exp_alerts": []},
            {"eval_time": "41m", "alertname": name, "exp_alerts": [firing]},
        ],
    }
    await promtool("test", "rules", document={"rule_files": ["alerts.yaml"], "tests": [case]})


async def test_an_overlay_whose_pods_have_gone_is_down_while_another_is_up(promtool):
    def pod(namespace, values):
        return {"series": f'up{{job="ocm-async", namespace="{namespace}"}}', "values": values}

    firing = {
        "exp_labels": {"severity": "critical", "namespace": "gone"},
        "exp_annotations": ALERTS["OcmAsyncDown"]["annotations"],
    }
    case = {
        "interval": "1m",
        "input_series": [pod("up", "1+0x30"), pod("gone", "1+0x5 stale")],
        "alert_rule_test": [
            {"eval_time": "5m", "alertname": "OcmAsyncDown", "exp_alerts": []},
            {"eval_time": "20m", "alertname": "OcmAsyncDown", "exp_alerts": [firing]},
        ],
    }
    await promtool("test", "rules", document={"rule_files": ["alerts.yaml"], "tests": [case]})


@pytest.mark.parametrize("overlay", sorted(ROOT.glob("deploy/overlays/*")), ids=lambda it: it.name)
async def test_each_overlay_can_be_monitored_from_its_own_namespace(overlay):
    namespace = yaml.safe_load((overlay / "kustomization.yaml").read_text())["namespace"]
    folder = ROOT / "deploy/monitoring" / overlay.name
    done = await run(await find_binary("kubectl"), "kustomize", folder)
    assert done.status == 0, done.err
    found = {it["kind"]: it for it in yaml.safe_load_all(done.out)}

    assert {it["metadata"]["namespace"] for it in found.values()} == {namespace}
    assert "namespaceSelector" not in found["PodMonitor"]["spec"]
    assert found["RoleBinding"]["subjects"][0]["namespace"] == "monitoring"
    (group,) = found["PrometheusRule"]["spec"]["groups"]
    for rule in group["rules"]:
        for_any, for_one = (
            it.partition("unless")[0] for it in (ALERTS[rule["alert"]]["expr"], rule["expr"])
        )
        assert for_one == for_any.replace('".*"', f'"{namespace}"') != for_any


async def test_queries_and_docs_name_exactly_the_metrics_that_are_exported(hub, lab):
    everything = "--controllers=addon,addon-manager,operator,multicluster"
    operator = await lab.start(hub, everything, elect=True)
    _, text = await operator.fetch("/metrics")
    exported = set(re.findall(r"^# TYPE (\w+) ", text, re.MULTILINE))

    for query in [*QUERIES, *(rule["expr"] for rule in ALERTS.values())]:
        named = {name.removesuffix("_bucket") for name in re.findall(r"(\w+)\{", query)}
        assert named
        assert named - {"up"} <= exported, query
    reference = (ROOT / "docs/reference.md").read_text().partition("## Metrics")[2]
    documented = set(
        re.findall(r"`((?:ocm_async|controller|workqueue|rest|leader)_\w+)`", reference)
    )
    assert documented == {name for name in exported if not name.startswith("process_")}


def test_every_alert_has_advice_in_the_manual():
    manual = (ROOT / "docs/operating.md").read_text()
    assert set(re.findall(r"OcmAsync\w+", manual)) == set(ALERTS)
