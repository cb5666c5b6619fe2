import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocm_async.apis.base.record import Key
from ocm_async.apis.delivery import delivery_name
from ocm_async.apis.multicluster import MultiClusterConfigMap, MultiClusterSecret
from ocm_async.cli.cluster import AddOptions, add
from ocm_async.kube.errors import ConfigError
from ocm_async.multicluster.members import join_command, namespace_of
from ocm_async.reports.wrappers import reference_in

LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def test_stored_names_never_change():
    assert namespace_of("east") == "ocm-async-east-6bdb262b0201799a"
    assert delivery_name(MultiClusterSecret, Key("shop", "a.b")) == "secret.shop.a.b"


@given(st.text(min_size=1))
def test_any_cluster_name_has_a_valid_namespace_of_its_own(name):
    alike = {name, name.upper(), name.lower(), name + "x" * 70, name + "x" * 71}

    found = set(map(namespace_of, alike))

    assert len(found) == len(alike)
    assert all(re.fullmatch(LABEL, it) and len(it) <= 63 for it in found)
    assert shlex.split(join_command(name, ["shop"]))[3] == name


@pytest.mark.parametrize("filler", ["a", "a.", "a-"])
@pytest.mark.parametrize("namespace", ["n", "nn"])
def test_the_longest_sources_get_valid_deliveries_of_their_own(filler, namespace):
    keys = [Key(namespace, (filler * 252)[:252] + last) for last in "xy"]

    found = {delivery_name(MultiClusterConfigMap, key) for key in keys}

    assert len(found) == 2
    assert all(re.fullmatch(rf"{LABEL}(\.{LABEL})*", it) and len(it) <= 253 for it in found)


@pytest.mark.parametrize(
    ("text", "namespace"),
    [
        ("mcsecret/a", "shop"),
        ("MultiClusterSecret/shop/a", None),
        ("multiclustersecrets.clusters.verrazzano.io/shop/a", "shop"),
    ],
)
def test_a_source_is_named_as_for_kubectl(text, namespace):
    assert reference_in(text, namespace) == (MultiClusterSecret, Key("shop", "a"))


@pytest.mark.parametrize("text", ["secret/a", "mccm/", "mccm/a/b/c", "mccm/bank/a"])
def test_other_names_are_refused(text):
    with pytest.raises(ConfigError, match=re.escape(text)):
        reference_in(text, "shop")


@pytest.mark.parametrize(
    ("name", "flags", "error"),
    [
        ("local", {}, "admin cluster itself"),
        ("east ", {}, "no space around it"),
        ("east", {"namespaces": "Shop"}, "'Shop' is not a namespace"),
        ("east", {"namespaces": "kube-system"}, "never synced"),
        ("east", {"duration": "90d"}, "must be like 720h"),
        ("east", {"duration": "5m"}, "at least 10m"),
    ],
)
def test_cluster_add_refuses_bad_input_before_it_contacts_a_cluster(name, flags, error):
    with pytest.raises(ConfigError, match=error):
        add(name, options=AddOptions(**{"namespaces": "shop"} | flags))
