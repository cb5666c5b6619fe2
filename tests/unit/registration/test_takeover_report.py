from ocm_async.cli.check import as_text
from ocm_async.reports.concerns import Concern
from ocm_async.reports.preflight import Preflight
from ocm_async.reports.takeover import Takeover


def test_on_a_large_hub_all_that_blocks_is_shown_first_and_warnings_are_cut():
    takeover = Takeover(None, addons=35_000)
    for number in range(40):
        concern = Concern(f"addon-{number}", "a problem", "a fix", blocks=number < 15)
        takeover.concerns[concern] = {f"c{it}" for it in range(100 * (number + 1))}

    lines = [text for text, _ in as_text(Preflight("hub", "v1.34", [], [], takeover))]

    failures = [it for it in lines if it.startswith("FAIL")]
    assert failures[0] == "FAIL  addon-14 on c0, c1, c10, and 1497 more: a problem"
    assert len(failures) == 15
    assert "and 25 more, about addon-15, " in lines[-2]
