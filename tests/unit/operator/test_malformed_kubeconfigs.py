import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.apis.core import Secret, to_base64
from ocm_async.operator.klusterlet import kubeconfigs

CASES = {
    "empty": (b"", "it sets no current-context"),
    "binary": (b"\x80\x81", "it is not UTF-8 or UTF-16 text"),
    "syntax": (b"users:\n- token: 'hunter2", "it is not valid YAML at line"),
    "a list": (b"- hunter2", "it is not a kubeconfig"),
    "wrong type": (b"users: hunter2", "users: Input should be a valid list"),
    "no such context": (b"current-context: x", "it has no context 'x'"),
    "base64": (b"users: [{user: {client-key-data: hunter2!}}]", "not valid base64"),
    "python tag": (b"a: !!python/name:hunter2", "it is not valid YAML"),
    "float tag": (b"a: !!float hunter2", "it is not valid YAML"),
    "bool tag": (b"a: !!bool hunter2", "it is not valid YAML"),
    "int tag": (b'a: !!int ""', "it is not valid YAML"),
    "long number": (b"current-context: 0x" + b"f" * 9000, "too long"),
    "deep": (b"a: " + b"[" * 100 + b"]" * 100, "it nests deeper than"),
    "aliases": (b"a: &a [" + b"x," * 300 + b"]\nb: [" + b"*a," * 100 + b"]", "YAML nodes"),
    "wide YAML": (b"users: [" + b"{}," * 49_000 + b"]", "it has more than 25000 YAML nodes"),
    "wide JSON": (b'{"users":[' + b"{}," * 300_000 + b"{}]}", "it has more than 25000 YAML nodes"),
}


async def judge(content):
    secret = Secret(namespace="ns", name="s", data={"kubeconfig": to_base64(content)})
    return await kubeconfigs.ready_to_apply(secret.key, secret)


@pytest.mark.parametrize(("content", "cause"), CASES.values(), ids=CASES)
async def test_the_finding_names_the_cause_and_quotes_no_value(content, cause):
    finding = await judge(content)

    assert finding.reason == "KlusterletPrepareFailed"
    assert cause in finding.message
    assert "hunter2" not in finding.message


PIECES = "users clusters contexts current-context name user : - [ ] { } , &a *a << ? 1 !!set !!int"


@given(st.lists(st.sampled_from([*PIECES.split(), " ", ": ", "\n", "\n  "]), max_size=20))
async def test_no_scrap_of_yaml_goes_without_a_finding(pieces):
    assert (await judge("".join(pieces).encode())).reason == "KlusterletPrepareFailed"
