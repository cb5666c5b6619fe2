from ocm_async.cli.check import as_text
from ocm_async.reports.preflight import Preflight
from ocm_async.reports.takeover import Concern, Takeover


def test_a_large_hub_fits_a_screen_with_what_blocks_most_first():
    takeover = Takeover(None, addons=35_000)
    for number in range(40):
        concern = Concern(f"addon-{number}", "a problem", "a fix", blocks=number < 30)
        takeover.concerns[concern] = {f"c{it}" for it in range(100 * (number + 1))}

    lines = [text for text, _ in as_text(Preflight("hub", "v1.34", [], [], takeover))]

    assert len(lines) < 30
    assert lines[1] == "FAIL  addon-29 on c0, c1, c10, and 2997 more: a problem"
    assert "and 28 more, about addon-0, " in lines[-2]
