import gc
import tracemalloc

import pytest

from ocm_async.apis import work
from ocm_async.memo import MIB, memoized
from ocm_async.multicluster import members


def test_results_are_kept_within_a_budget_of_bytes_and_the_oldest_go_first():
    computed = []

    @memoized(10, len)
    def upper(text):
        computed.append(text)
        return text.upper()

    asked = ["aaaa", "bbbb", "aaaa", "cccc", "bbbb", "aaaa", "x" * 99, "x" * 99, "aaaa"]

    assert [upper(it) for it in asked] == [it.upper() for it in asked]
    assert computed == ["aaaa", "bbbb", "cccc", "aaaa", "x" * 99, "aaaa"]


def test_by_default_it_holds_many_small_values_but_few_large_ones():
    computed = []

    @memoized(100_000)
    def upper(text):
        computed.append(text)
        return text.upper()

    small, large = [f"s{it}" for it in range(100)], [letter * 30_000 for letter in "abc"]
    asked = [*small, *small, *large, large[2], large[0]]

    assert [upper(it) for it in asked] == [it.upper() for it in asked]
    assert computed == [*small, *large, large[0]]


def renamed_manifests(edit):
    return tuple(work.ManifestId("v1", "Secret", "ns", f"s{edit}-{it}") for it in range(200))


@pytest.mark.parametrize(
    ("function", "argument", "budget"),
    [
        (work._as_reported, renamed_manifests, 4 * MIB),
        (members._parsed, lambda edit: ",".join(f"{edit}-{it}" for it in range(200)), MIB),
    ],
)
def test_results_that_are_larger_than_their_arguments_stay_in_their_budget(
    function, argument, budget
):
    tracemalloc.start()
    try:
        for edit in range(150):
            function(argument(edit))
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert held < 1.25 * budget
