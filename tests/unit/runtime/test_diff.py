from dataclasses import replace

from ocm_async.apis.core import ConfigMap, Secret, to_base64
from ocm_async.reports.diff import both_sides, diff_lines
from ocm_async.runtime.intents import change_from


def test_an_update_shows_the_lines_that_differ():
    before = ConfigMap(name="a", data={"kept": "x", "edited": "old"})
    change = change_from(before, replace(before, data={"kept": "x", "edited": "new"}))
    assert diff_lines(change) == ["  data:", "    kept: x", "-   edited: old", "+   edited: new"]


def test_a_secret_shows_which_keys_change_and_no_value():
    old, new = to_base64(b"old-password"), to_base64(b"new-password")
    applied = {"kubectl.kubernetes.io/last-applied-configuration": f'{{"data":{{"a":"{old}"}}}}'}
    before = Secret(name="s", annotations=applied, data={"a": old, "same": old, "gone": old})
    change = change_from(before, replace(before, data={"a": new, "same": old, "added": new}))

    shown = f"{diff_lines(change)} {both_sides(change)} {change}"

    assert old not in shown
    assert new not in shown
    assert both_sides(change)[1]["data"] == {
        "a": "(hidden, changed)",
        "same": "(hidden)",
        "added": "(hidden)",
    }
    assert before.data["a"] == old


def test_a_huge_value_is_cut_short():
    before = ConfigMap(name="a")
    lines = diff_lines(change_from(before, replace(before, data={"big": "<" * 1_000_000})))
    assert sum(map(len, lines)) < 300


def edited(old, new):
    before = ConfigMap(name="a", data={"file": old})
    return diff_lines(change_from(before, replace(before, data={"file": new})))


def test_a_text_of_several_lines_shows_the_line_that_differs():
    text = "".join(f"key{n}:\tvalue \n" for n in range(100))

    lines = edited(text, text.replace("key50:\tvalue", "key50:\tother"))

    assert len(lines) == 8
    assert lines[3:5] == ["-     key50:\tvalue ", "+     key50:\tother "]
    assert edited("a\nb\n", "a\nb")[1:3] == ["-   file: |", "+   file: |-"]


def test_a_long_line_is_cut_around_its_first_difference():
    _, old, new = edited(f"{'a' * 500}old{'z' * 500}", f"{'a' * 500}new{'z' * 500}")

    assert (old.startswith("-   file: a"), "aoldz" in old, "anewz" in new) == (True, True, True)
    assert len(new) < 210
