"""A small controller for tests of the runtime: each labelled ConfigMap gets a copy beside it."""

from ocm_async.apis.base.record import Key, at, record
from ocm_async.apis.core import ConfigMap
from ocm_async.runtime import Absent, Controller, Present, Source, Watch, may


@record
class Original(ConfigMap):
    """It has a field that the server does not check, so a test can make one unreadable."""

    number: int = at("data", "number", default=0, write=False)


ORIGINALS = Source(Original, labels={"role": "original"})
COPIES = Source(ConfigMap, labels={"role": "copy"})


async def reconcile(ctx):
    original = ctx.cached(ORIGINALS).get(ctx.key)
    key = Key(ctx.key.namespace, f"{ctx.key.name}-copy")
    if original is None:
        await ctx.converge(Absent(COPIES, ctx.cached(COPIES).get(key), "the original is gone"))
    else:
        copy = ConfigMap(
            namespace=key.namespace, name=key.name, labels={"role": "copy"}, data=original.data
        )
        await ctx.converge(Present(COPIES, copy, "follows the original"))


def copier(**changes):
    return Controller(
        **{
            "name": "copier",
            "primary": Watch(ORIGINALS),
            "watches": [
                Watch(COPIES, lambda it, _: [Key(it.namespace, it.name.removesuffix("-copy"))])
            ],
            "reconcile": reconcile,
            "needs": [may(COPIES, "create", "patch", "delete")],
        }
        | changes
    )


async def add_original(cluster, name="a", namespace="default", **data):
    ref = f"{namespace}/{name}"
    return await cluster.create(
        "ConfigMap", ref, labels={"role": "original"}, data=data or {"v": "1"}
    )


async def edit_original(cluster, name="a", **data):
    return await cluster.patch("ConfigMap", f"default/{name}", {"data": data})


async def until_copied(cluster, name="a", namespace="default", **data):
    ref = f"{namespace}/{name}-copy"
    return await cluster.until("ConfigMap", ref, lambda it: data.items() <= it["data"].items())
