"""What a user sees of wrappers in `plan`."""

from tests.envtest.harness.command import ocm_async
from tests.envtest.multicluster.wrappers import (
    FAMILY,
    MCCM,
    MCS,
    SOON,
    b64,
    command,
    delivery_ref,
    enrol,
    place,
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
    await place(hub, "east", ref="shop/stale")
    planned = await command(hub, "plan", FAMILY)
    assert (planned.status, "Delivery" in planned.out) == (1, True)
    await lab.start(hub, FAMILY, SOON)
    await hub.delete(MCCM, "shop/stale")
    stale = delivery_ref("east", ref="shop/stale")
    await hub.until("Delivery", stale, lambda it: it["spec"]["withdrawn"])
    flags = [
        east.controllers,
        *east.flags,
        f"--kubeconfig={lab.kubeconfig(reader, second.plane.token)}",
    ]

    done = await ocm_async("plan", *flags, "-o", "json")

    assert (done.status, done.json()["errors"]) == (1, [])
    changes = {(it["action"], it["kind"], it["name"]) for it in done.json()["changes"]}
    assert changes >= {
        ("create", MCS, "settings"),
        ("create", "Secret", "here"),
        ("delete", MCCM, "stale"),
    }
    assert not any(text in done.out + done.err + planned.out for text in (PASSWORD, b64(PASSWORD)))
    assert reader.writes() == east.link.writes() == []

    east.link.fail("", 401, message="Unauthorized")
    done = await ocm_async("plan", *flags)
    assert done.status == 2
    assert "admin link: Unauthorized" in done.out
    assert "delete" not in done.out.partition("Errors:")[0]
