from ocm_async.apis.core import ConfigMap, Secret
from ocm_async.runtime.rights import as_rules, may
from ocm_async.runtime.source import Source


def test_rights_on_a_named_source_are_narrowed_except_for_create():
    rights = [right for name in "ba" for right in may(Source(Secret, name=name), "get", "create")]
    assert as_rules(rights) == [
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]},
        {
            "apiGroups": [""],
            "resources": ["secrets"],
            "resourceNames": ["a", "b"],
            "verbs": ["get"],
        },
    ]


def test_a_wider_right_absorbs_a_named_one():
    rights = may(ConfigMap, "get") + may(ConfigMap, "get", "patch", name="a")
    assert [(rule.get("resourceNames"), rule["verbs"]) for rule in as_rules(rights)] == [
        (None, ["get"]),
        (["a"], ["patch"]),
    ]
