import math

from benchmarks.results import Result, as_markdown, median_of


def result(subject, curve=(), **figures):
    return Result("tokens", 1000, subject, figures, list(curve))


def test_rounds_give_the_median_of_each_figure_and_the_middle_curve():
    rounds = [
        result("ours", [(30, 9)], seconds=30, repair=math.inf),
        result("ours", [(10, 9)], seconds=10, repair=4),
        result("ours", [(11, 9)], seconds=11, repair=6),
    ]
    assert median_of(rounds) == result("ours", [(11, 9)], seconds=11, repair=6)


def test_a_figure_that_one_round_did_not_reach_is_left_out():
    rounds = [result("peer", [(5, 9)], seconds=5), result("peer")]
    assert median_of(rounds) == result("peer")


def test_the_table_tells_a_gap_from_a_zero_and_from_giving_up():
    table = as_markdown([result("ours", idle=0, repair=4.54), result("peer", repair=math.inf)])
    assert table.splitlines() == [
        "| tokens, 1,000 clusters | ours | peer |",
        "| --- | ---: | ---: |",
        "| idle | 0 |  |",
        "| repair | 4.5 | gave up |",
    ]
