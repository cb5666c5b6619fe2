import pytest

from ocm_async.kube.errors import ConfigError
from ocm_async.reports.preview.files import parse, read_documents

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
LAUGHS = "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]\n" for n in range(9))


def bodies(text, encoding="utf-8"):
    return [it.body for it in parse("a.yaml", text.encode(encoding))]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("2026-01-01", "2026-01-01"),
        ("1:30", "1:30"),
        ("=", "="),
        ("y", True),
        ("no", False),
        ("1e3", 1000),
        ("0o14", 12),
        ("{8080: a}", {"8080": "a"}),
        ("{<<: {a: 1, b: 1}, b: 2}", {"a": 1, "b": 2}),
    ],
)
def test_values_are_read_as_kubectl_reads_them(written, read):
    assert bodies(f"{HEAD}data: {written}")[0]["data"] == read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_the_same(encoding):
    assert bodies(HEAD.replace("\n", "\r\n"), encoding) == bodies(HEAD)


def test_documents_and_lists_are_taken_apart():
    item = "{apiVersion: v1, kind: Secret, metadata: {name: b}}"
    text = f"---\n---\n{HEAD}---\nkind: List\nitems: [{item}]\n---\n"

    found = [(it.where, it.title) for it in parse("a.yaml", text.encode())]

    assert found == [("a.yaml:3", "ConfigMap a"), ("a.yaml:7, item 1", "Secret b")]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"{HEAD}data:\n\tkey: hunter2", "a.yaml:5: found character that cannot start"),
        (HEAD + HEAD, "a.yaml:4: the key 'apiVersion' is repeated"),
        (f"{HEAD}---\nhunter2", "a.yaml:5: it is no Kubernetes object"),
        (f"{HEAD}data: !!int hunter2", "a.yaml:4: the value does not fit its tag"),
        (f"{HEAD}data: \0", "a.yaml:4: it is not YAML text"),
        (f"{HEAD}data: &a [*a]", "a.yaml:4: an alias refers to the value that holds it"),
        (f"{HEAD}data: {'[' * 101}{']' * 101}", "a.yaml:4: it nests deeper than 100"),
        (f"l0: &l0 a\n{LAUGHS}", "a.yaml:8: it has more than 2000000 YAML nodes"),
    ],
    ids=range(8),
)
def test_a_file_that_does_not_parse_gets_its_name_and_line(text, error):
    with pytest.raises(ConfigError) as raised:
        bodies(text)

    assert str(raised.value).startswith(error)
    assert "hunter2" not in str(raised.value)


def test_nothing_to_read_is_an_error_and_subfolders_are_named(tmp_path):
    (tmp_path / "more").mkdir()
    with pytest.raises(ConfigError, match="there is no object in"):
        read_documents([str(tmp_path)])
    with pytest.raises(ConfigError, match=r"b\.yaml: No such file"):
        read_documents([str(tmp_path / "b.yaml")])
    (tmp_path / "a.yml").write_text(HEAD)

    assert read_documents([str(tmp_path)])[1] == [str(tmp_path / "more")]
