from types import SimpleNamespace

import pytest

from ocm_async.cli.catalog import choose
from ocm_async.kube.errors import ConfigError


class Named(SimpleNamespace):
    __hash__ = object.__hash__


FAMILIES = {"f": [Named(name="a"), Named(name="b")], "g": [Named(name="c")]}


@pytest.mark.parametrize(
    ("request_", "chosen", "required"),
    [
        (None, "abc", ""),
        ("f", "ab", ""),
        ("c, a", "ac", "ac"),
        ("-a", "bc", ""),
        ("-f", "c", ""),
        ("-b,f,c", "ac", "c"),
    ],
)
def test_names_families_and_exclusions(request_, chosen, required):
    found = choose(FAMILIES, request_)
    assert [controller.name for controller in found.controllers] == list(chosen)
    assert found.required == set(required)


@pytest.mark.parametrize(
    ("request_", "chosen", "required"),
    [
        (None, "abc", ""),
        ("-a", "bc", ""),
        ("h", "ad", "ad"),
        ("h,g,-a", "cd", "d"),
        ("d", "d", "d"),
    ],
)
def test_a_controller_outside_the_families_runs_only_when_asked_for(request_, chosen, required):
    found = choose(FAMILIES, request_, {"h": [FAMILIES["f"][0], Named(name="d")]})
    assert [controller.name for controller in found.controllers] == list(chosen)
    assert found.required == set(required)


@pytest.mark.parametrize(
    ("request_", "cause"), [("-z", "choose from f, g, a"), ("a,-f", "no controller")]
)
def test_a_request_that_cannot_be_met_is_refused(request_, cause):
    with pytest.raises(ConfigError, match=cause):
        choose(FAMILIES, request_)
