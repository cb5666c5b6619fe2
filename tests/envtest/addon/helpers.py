from ocm_async.sandbox.waiting import eventually


async def until_events(cluster, reason):
    """The API server can record Events of its own, so the reason picks ours."""

    async def found():
        return [event for event in await cluster.all("Event") if event["reason"] == reason]

    return await eventually(found, f"an Event {reason}")


async def until_put_off(operator):
    """Wait until a reconcile has found the server ahead of its cache, and asked to come back."""
    await eventually(
        lambda: operator.metric("controller_runtime_reconcile_total", result="requeue_after"),
        "a reconcile to be put off",
    )
