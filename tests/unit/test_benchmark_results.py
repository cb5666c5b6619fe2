import math

from benchmarks.results import Result, as_markdown, median_of


def result(subject, **figures):
    return Result("tokens", 1000, subject, figures)


def test_rounds_give_the_median_of_each_figure():
    rounds = [
        result("ours", seconds=30, repair=math.inf),
        result("ours", seconds=10, repair=4),
        result("ours", seconds=11, repair=6),
    ]
    assert median_of(rounds) == result("ours", seconds=11, repair=6)


def test_a_figure_that_one_round_did_not_reach_is_left_out():
    rounds = [result("peer", seconds=5), result("peer")]
    assert median_of(rounds) == result("peer")


def test_the_table_tells_a_gap_from_a_zero_and_from_giving_up():
    table = as_markdown([result("ours", idle=0, repair=4.54), result("peer", repair=math.inf)])
    assert table.splitlines() == [
        "| tokens, 1,000 clusters | ours | peer |",
        "| --- | ---: | ---: |",
        "| idle | 0 |  |",
        "| repair | 4.5 | gave up |",
    ]
