import orjson
import pytest

from ocm_async.apis.addon_template import AddOnTemplate
from ocm_async.apis.base import codec
from ocm_async.apis.base.record import Unreadable
from ocm_async.apis.spec_hash import spec_hash

# Objects, and the hashes that OCM gives them.
VECTORS = {
    '{"spec":{"customizedVariables":[{"value":"debug","name":"LOG"}],'
    '"agentInstallNamespace":"logs"}}': (
        "e41370216f7ce622b7bde75c2b9a31c1004e33b921702174e4f0708ff7e17c3a"
    ),
    '{"status":{"x":1}}': "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a",
    r'{"data":{"b":"<a&b>/","B":"\u00e9\u2028\ud83d\ude00\n\u0001"},"immutable":true}': (
        "13634a4924e31d43d3c7eb2782e162201c63bda550679ed897c2776f0570d0c9"
    ),
    '{"type":"Opaque","data":{"k":"c2VjcmV0"}}': (
        "1ab86897dc65d61b4cca501ba82ee4302a9c3a6c84fc2e9a36e73c704d3b5035"
    ),
    '{"spec":{"n":[1.0,0.00001,1e-7,1e20,1e21,9007199254740993]}}': (
        "bac729a33ad9cf238702858360252ca5134f4ab2543a4c3561bd2e6d30df33e6"
    ),
    r'{"spec":{"\ud83d\ude00":null,"\uff5e":[],"a":{},"Z":"\b\f\u007f"}}': (
        "c9c5550df55985cbe94fbaca882213a0f71fa8235d8cf4f73e5a635779a7ea20"
    ),
}


@pytest.mark.parametrize(("text", "expected"), VECTORS.items())
def test_the_hash_is_upstreams_whatever_the_metadata_and_status(text, expected):
    body = orjson.loads(text)
    assert spec_hash(body) == expected
    assert spec_hash(body | {"kind": "K", "metadata": {"name": "a"}, "status": {}}) == expected


def test_an_object_too_deep_to_hash_is_unreadable():
    body = {"metadata": {"name": "a"}, "spec": {"x": orjson.loads("[" * 900 + "]" * 900)}}
    assert isinstance(codec.decode(AddOnTemplate, body), Unreadable)
