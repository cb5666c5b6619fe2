"""What one namespace, or slow work, must not delay."""

import ssl
import threading
from functools import partial

import pytest
import yaml

from ocm_async.apis.addon import GROUP
from ocm_async.apis.core import to_base64
from ocm_async.sandbox import fleet, placements
from ocm_async.sandbox.admin import condition
from ocm_async.sandbox.waiting import eventually

MCA = "ManagedClusterAddOn"
PATIENT = "--request-timeout=600"
NAMES = [f"addon-{number}" for number in range(40)]  # more than there are workers
WRAPPED = {"placement": {"clusters": [{"name": "local"}]}, "template": {"data": {"k": "v"}}}


# The second would let one namespace fill the connection pool, though not the workers.
@pytest.mark.parametrize("workers", [32, 200])
async def test_a_namespace_whose_writes_hang_delays_no_other(hub, lab, workers):
    for cluster in ("stuck", "well"):
        await fleet.add_cluster(hub, cluster, annotations={f"{GROUP}/tier": "gold"})
    await placements.add_placement(hub, "default/all", ["stuck"])
    for name in NAMES:
        await placements.define_addon(hub, name, "default/all")
        await placements.define_addon(hub, f"own-{name}", "default/all")
        await fleet.add_addon(hub, f"stuck/own-{name}")
        await hub.create("MultiClusterConfigMap", f"stuck/{name}", spec=WRAPPED)
    proxy = await lab.proxy(hub)
    hung = proxy.hang("(POST|PATCH) .*/namespaces/stuck/")
    flags = ("--controllers=addon,multicluster-configmap", f"--workers={workers}", PATIENT)
    await lab.start(hub, *flags, "--uninstall-delay=999", proxy=proxy, wait=False)
    await eventually(lambda: hung.hits >= 16)

    await fleet.add_addon(hub, f"well/own-{NAMES[0]}")
    await placements.decide(hub, "default/all", ["stuck", "well"])
    await hub.create("MultiClusterConfigMap", "well/a", spec=WRAPPED)

    await hub.until(MCA, f"well/{NAMES[-1]}")
    await hub.until("ConfigMap", "well/a")
    await fleet.until_token_ready(hub, f"well/own-{NAMES[0]}")
    await hub.until(
        MCA,
        f"well/own-{NAMES[0]}",
        lambda it: it["metadata"]["ownerReferences"] and it["metadata"]["annotations"],
    )
    assert not any(it.status for it in proxy.writes() if "/stuck/" in it.path)


async def test_a_live_change_passes_the_fan_out_of_another_addon(hub, lab):
    clusters = [f"c{number:02}" for number in range(50)]
    for cluster in clusters:
        await fleet.add_cluster(hub, cluster)
    for name, chosen in (("small", clusters[-1:]), ("large", [])):
        await placements.add_placement(hub, f"default/{name}", chosen)
        await placements.define_addon(hub, name, f"default/{name}")
    operator = await lab.start(hub, "--controllers=addon-install", "--workers=1")
    first = operator.proxy.hang("POST", times=1)
    await placements.decide(hub, "default/large", clusters)
    await eventually(lambda: first.hits)

    await hub.delete(MCA, f"{clusters[-1]}/small")
    await eventually(operator.caught_up)
    first.end()
    await operator.idle()

    assert [it.body["metadata"]["name"] for it in operator.proxy.writes()][-10:] == ["large"] * 10


async def test_an_event_that_hangs_delays_no_other(hub, lab):
    operator = await lab.start(hub, "--controllers=addon-token", PATIENT)
    hung = operator.proxy.hang("POST .*/stuck/events")
    for cluster in ("stuck", "well"):
        await fleet.add_cluster(hub, cluster)
        await hub.create("ServiceAccount", f"{cluster}/logs-agent")
        await fleet.add_addon(hub, f"{cluster}/logs")
        await eventually(lambda: hung.hits)

    (event,) = await eventually(lambda: hub.all("Event", "well"))
    assert event["reason"] == "ReconcileFailed"


async def test_no_kubeconfig_or_tls_context_is_loaded_on_the_event_loop(
    hub, second, lab, monkeypatch
):
    text = second.plane.kubeconfig_text(second.plane.token)
    agent = "open-cluster-management-agent"
    await hub.ensure_namespace(agent)
    for name in ("admin", "bootstrap-hub-kubeconfig"):
        data = {"kubeconfig": to_base64(f"{text}# {name}".encode())}
        await hub.create("Secret", f"{agent}/{name}", data=data)
    await hub.create("Klusterlet", "klusterlet", spec={})
    proxies = [await lab.proxy(hub) for _ in range(2)]
    from_file = f"--admin-kubeconfig={lab.kubeconfig(await lab.proxy(second), second.plane.token)}"
    from_secret = f"--admin-kubeconfig-secret={agent}/admin/kubeconfig"
    threads = {"load_all": set(), "create_default_context": set()}

    def spy(name, real, *arguments, **options):
        threads[name].add(threading.current_thread())
        return real(*arguments, **options)

    with monkeypatch.context() as patch:
        for module, name in ((yaml, "load_all"), (ssl, "create_default_context")):
            patch.setattr(module, name, partial(spy, name, getattr(module, name)))
        for proxy, admin in zip(proxies, (from_file, from_secret), strict=True):
            flags = ("--controllers=multicluster-configmap-agent,klusterlet-connection", admin)
            operator = await lab.start(hub, *flags, "--cluster-name=edge", proxy=proxy)
            assert operator.metric("ocm_async_admin_link_up") == 1

    assert condition(await hub.get("Klusterlet", "klusterlet"), "HubConnectionDegraded")
    for used in threads.values():
        assert used
        assert threading.main_thread() not in used
