from ocm_async.memo import memoized, pooled


def test_results_are_kept_within_a_budget_of_bytes():
    computed = []

    @memoized(10, len)
    def upper(text):
        computed.append(text)
        return text.upper()

    asked = ["aaaa", "bbbb", "aaaa", "cccc", "aaaa", "bbbb", "x" * 99, "x" * 99, "bbbb"]

    assert [upper(it) for it in asked] == [it.upper() for it in asked]
    assert computed == ["aaaa", "bbbb", "cccc", "bbbb", "x" * 99, "bbbb"]


def test_a_pool_holds_many_small_values_but_few_large_ones():
    computed = []

    @pooled(100_000)
    def upper(text):
        computed.append(text)
        return text.upper()

    small, large = [f"s{it}" for it in range(100)], [letter * 30_000 for letter in "abc"]
    asked = [*small, *small, *large, large[2], large[0]]

    assert [upper(it) for it in asked] == [it.upper() for it in asked]
    assert computed == [*small, *large, large[0]]
