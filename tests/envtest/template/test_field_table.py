"""The table of workload fields agrees with the API server's OpenAPI document."""

from ocm_async.addons.render.typed import _DECLARED
from tests.envtest.template.field_table import SOURCE, table_of


def types_in(table):
    words = ((name, word) for name, words in table.items() for word in words)
    return {(name, word.replace("!", "").replace("*", "")) for name, word in words}


async def test_the_table_is_what_the_document_gives(hub):
    ours = {name: words.split() for name, words in _DECLARED.items()}

    served = await table_of(hub)

    if (await hub.client.get("/version"))["gitVersion"].startswith(f"v{SOURCE}."):
        assert ours == served
    else:  # 1.30 has fewer fields, and has this one in a struct that has since been dissolved
        gone = {("PodResourceClaim", "source:ClaimSource")}
        assert {it for it in types_in(served) - types_in(ours) if it[0] != "ClaimSource"} <= gone
