import asyncio
from itertools import pairwise
from types import SimpleNamespace

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.apis.core import ConfigMap
from ocm_async.kube import errors, wire
from ocm_async.kube.resource import Selection
from ocm_async.kube.watch import read_events


def status(**fields):
    return orjson.dumps({"kind": "Status", "message": "why", **fields})


def event(version):
    return (
        orjson.dumps(
            {"type": "ADDED", "object": {"metadata": {"name": "a", "resourceVersion": version}}}
        )
        + b"\n"
    )


async def versions(chunks, into, longest=1000):
    async def stream():
        for chunk in chunks:
            yield chunk

    await read_events(
        stream(), lambda _, body, size: into.append(body["metadata"]["resourceVersion"]), longest
    )
    return into


@pytest.mark.parametrize(
    ("code", "body", "kind"),
    [
        (404, status(details={"name": "a"}), errors.NotFound),
        (404, status(details={}), errors.Refused),
        (404, b"404 page not found", errors.Refused),
        (409, status(reason="AlreadyExists"), errors.AlreadyExists),
        (409, status(reason="Conflict"), errors.Conflict),
        (
            403,
            status(details={"causes": [{"reason": "NamespaceTerminating"}]}),
            errors.NamespaceTerminating,
        ),
        (504, status(details={"causes": [{"reason": "ResourceVersionTooLarge"}]}), errors.Expired),
        (410, b"", errors.Expired),
        (422, status(details="odd"), errors.Invalid),
        (429, b"slow down", errors.Throttled),
        (502, b"<html>", errors.ServerError),
        (302, b"[]", errors.Refused),
    ],
)
def test_errors_are_classified_whatever_their_body(code, body, kind):
    assert type(errors.from_response(code, body)) is kind


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("", 1), ("soon", 1), ("99999", 300)])
def test_retry_after_is_read_within_bounds(header, seconds):
    assert errors.from_response(429, b"", header).retry_after == seconds


@given(st.sets(st.integers(0, 200)))
async def test_events_are_whole_however_the_stream_is_chunked(cuts):
    stream = b"".join(map(event, "123"))
    edges = [0, *sorted(cuts), len(stream)]
    chunks = [stream[start:end] for start, end in pairwise(edges)]
    assert await versions(chunks, []) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        (event("2")[:20], errors.Unavailable),
        (b"Too many requests\n", errors.Expired),
        (b'{"type":"ERROR","object":{"code":410}}\n', errors.Expired),
        (b'{"type":"ERROR","object":{"code":500}}\n', errors.ServerError),
        (b"x" * 2000, errors.Expired),
    ],
)
async def test_a_bad_ending_is_an_error_and_never_an_event(ending, kind):
    seen = []
    with pytest.raises(kind):
        await versions([event("1"), ending], seen)
    assert seen == ["1"]


def test_text_from_objects_stays_text_in_urls_and_selectors():
    assert ConfigMap.resource.path("ns", "a?b#c %").endswith("/configmaps/a%3Fb%23c%20%25")
    assert Selection(name="a,b=c").parameters() == {"fieldSelector": r"metadata.name=a\,b\=c"}
    for name in ("", "..", "a/../b"):
        with pytest.raises(errors.Failure, match="not a valid object name"):
            ConfigMap.resource.path("ns", name)


def test_deep_values_are_dropped_and_brackets_in_strings_are_text():
    deep = b"[" * 2000 + b"]" * 2000
    found = wire.load(b'{"a":"]]\\"[{","deep":%s,"z":[1]}' % deep)

    assert (found["a"], found["z"]) == (']]"[{', [1])
    assert wire.load(b"[" * 2000) is None


@pytest.mark.parametrize("body", [1, {}, {"metadata": []}, {"metadata": {"resourceVersion": "1"}}])
async def test_an_event_without_a_named_object_brings_a_new_list(body):
    with pytest.raises(errors.Expired):
        await versions([orjson.dumps({"type": "ADDED", "object": body}) + b"\n"], [])


def test_a_secret_is_concealed_where_it_is_quoted_with_escapes():
    error = errors.Invalid(422, r'denied: "{\"auth\":\"abcd\"}\nnext"')
    error.conceal(['{"auth":"abcd"}\nnext'])
    assert str(error) == 'denied: "(hidden)"'


async def test_other_tasks_run_between_costly_events(monkeypatch):
    order = []
    # Each event takes a second.
    monkeypatch.setattr("ocm_async.kube.watch.clock", SimpleNamespace(monotonic=order.__len__))
    asyncio.get_running_loop().call_soon(order.append, "other")

    assert await versions([event("1") + event("2")], order) == ["1", "other", "2"]
