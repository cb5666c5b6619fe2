"""What a user sees of wrappers in `plan` and in kubectl."""

import re

from ocm_async.sandbox.binaries import find_binary
from tests.envtest.harness.command import ocm_async, run
from tests.envtest.multicluster.wrappers import (
    DEPLOY,
    MCCM,
    MCS,
    ONLY,
    b64,
    enrol,
    place,
    until_state,
)

PASSWORD = "correct-horse-battery"


async def test_plan_shows_both_sides_of_the_agent_and_no_payload(hub, second, lab):
    east, reader = await enrol(lab, hub, second, "east"), await lab.proxy(second)
    template = {
        "data": {"a": b64(PASSWORD)},
        "stringData": {"b": PASSWORD},
        "metadata": {"annotations": {"last-applied": PASSWORD}},
    }
    await place(hub, "east", kind=MCS, template=template)
    await place(second, "east", kind=MCS, ref="shop/here", template=template)
    await place(second, "east", ref="shop/stale", labels={"ocm-async.io/copy": "true"})
    flags = [*east.flags, f"--kubeconfig={lab.kubeconfig(reader, second.plane.token)}"]

    done = await ocm_async("plan", *flags, "-o", "json")

    assert (done.status, done.json()["errors"]) == (1, [])
    changes = {(it["action"], it["kind"], it["name"]) for it in done.json()["changes"]}
    assert changes >= {
        ("create", MCS, "settings"),
        ("create", "Secret", "here"),
        ("delete", MCCM, "stale"),
    }
    assert not any(text in done.out + done.err for text in (PASSWORD, b64(PASSWORD)))
    assert reader.writes() == east.link.writes() == []

    east.link.fail("", 401, message="Unauthorized")
    done = await ocm_async("plan", *flags)
    assert done.status == 2
    assert "admin link: Unauthorized" in done.out
    assert "delete" not in done.out.partition("Errors:")[0]


async def test_the_shipped_manifests_are_all_that_a_plain_cluster_needs(own_cluster, lab):
    cluster, binary = await own_cluster(), await find_binary("kubectl")

    async def kubectl(*words):
        folder = cluster.plane.folder
        done = await run(
            binary, f"--kubeconfig={cluster.plane.kubeconfig}", f"--cache-dir={folder}", *words
        )
        assert (done.status, done.err) == (0, "")
        return done.out

    for folder in ("multicluster-crds", "multicluster-admin-role"):
        await kubectl("apply", "-k", DEPLOY / folder)
    await place(cluster, "local", "east")
    await place(cluster, "local", kind=MCS, template={"stringData": {"k": PASSWORD}})
    await lab.start(cluster, ONLY)
    await until_state(cluster, "Pending", local="Succeeded")
    await until_state(cluster, "Succeeded", kind=MCS)

    table = await kubectl("get", "mccm,mcsecret", "-n", "shop", "--no-headers")

    rows = [re.split(r"\s{2,}", line)[1:3] for line in table.splitlines() if line]
    assert rows == [["Pending", "Waiting for east"], ["Succeeded", "Secret created"]]
