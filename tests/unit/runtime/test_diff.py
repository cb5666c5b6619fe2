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
