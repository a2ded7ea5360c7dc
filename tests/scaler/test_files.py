"""Text, JSON and YAML: what is taken, and the limits."""

import gzip
import json
import os
import threading
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.files import limits, read_document, read_documents, read_pages, read_text, reading, write_text
from eks_spot.listing import read_items
from eks_spot.model.errors import BadInput
from eks_spot.price_file import read_price_rows

HEADER = "time,zone,instance_type,market,usd_per_hour\n"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
MERGES = "a0: &a0 {k: x}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(1500))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def write_and_read(name, content, reader=read_documents):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with reading(name):
            return reader(folder / name)

    folder = tmp_path_factory.mktemp("files")
    return write_and_read


def items(path):
    return list(read_items(path))


REFUSED = {
    "utf-16": ("a.json", "{}".encode("utf-16"), "is not UTF-8 text; save it as UTF-8"),
    "blank": ("a.json", "\ufeff\r\n", "is empty"),
    "unnamed gzip": ("a.json", gzip.compress(b"{}"), r"end its name with \.gz"),
    "not gzip": ("a.json.gz", "{}", "cannot be unpacked"),
    "cut gzip": ("a.json.gz", gzip.compress(b"{}")[:-9], "cannot be unpacked"),
    "gzip bomb": ("a.json.GZ", gzip.compress(b" " * 2**20) * 4096, "more than 250 times its size"),
    "comment": ("a.json", '{\r\n  // pods\r\n  "a": 1}', "at line 2, column 3, near '// pods"),
    "surrogate": ("a.json", r'{"kind": "Pod", "metadata": {"name": "\ud800"}}', "not valid JSON"),
    "huge number": ("a.json", f'{{"kind": "X", "a": {"9" * 5000}}}', "out of range"),
    "deep JSON": ("a.json", '{"kind": "X", "a": ' + "[" * 101 + "]" * 101 + "}", "more than 100 levels"),
    "very deep JSON": ("a.json", "[" * 200_000, "more than 100 levels"),
    "deep YAML": ("a.yaml", "[" * 101 + "1" + "]" * 101, "line 1: is nested more than 100 levels"),
    "very deep YAML": ("a.yaml", "[" * 200_000, "more than 100 levels|maximum nesting depth"),
    "deep blocks": ("a.yaml", "- " * 200_000, "more than 100 levels"),
    "deep aliases": ("a.yaml", f"kind: X\n{CHAIN}", "more than 100 levels"),
    "alias bomb": ("a.yaml", LAUGHS, "aliases stand for more than 64 MiB"),
    "merge bomb": ("a.yaml", MERGES, "aliases stand for more than 64 MiB"),
    "long text bomb": ("a.yaml", f"[&a {'x' * 100_000}, {'*a,' * 1000}]", "aliases stand for more than 64 MiB"),
    "recursive alias": ("a.yaml", "&a [*a]", r"alias \*a is inside its anchor"),
    "pasted YAML": ("a.yaml", "items: []\nkind: List\n" * 2, "line 3: has the key 'items' twice; .* ---"),
    "template": ("a.yaml", "name: {{ name }}", "fill in the template"),
    "tab": ("a.yaml", "a:\n\tb: 1", "not valid YAML .* line 2"),
    "control": ("a.yaml", "a: \0", "not valid YAML"),
}


@pytest.mark.parametrize("reader", [read_documents, items])
@pytest.mark.parametrize(("name", "content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_file_gets_one_short_line(read, reader, name, content, message):
    with pytest.raises(BadInput, match=message) as refusal:
        read(name, content, reader)
    assert str(refusal.value).isprintable()
    assert len(str(refusal.value)) < 300


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("," * 70_000 + "x", "line of more than 65,536 characters"),
        (f"2024-02-02,,m5.large,on-demand,{'9' * 1001}", "usd_per_hour has more than 1,000 characters"),
        ('"' + "x\n" * 70_000, "close the quotation mark"),
    ],
    ids=["line", "cell", "open quote"],
)
def test_a_table_has_limits_too(read, row, message):
    with pytest.raises(BadInput, match=f"line 2: .*{message}"):
        read("a.csv", HEADER + row, read_price_rows)


def test_the_size_counts_however_the_file_comes(read, tmp_path):
    content = os.urandom(600_000).hex().encode()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    for name, saved in {"plain": content, "packed.gz": gzip.compress(content, 1)}.items():
        with pytest.raises(BadInput, match="more than 1 MiB"):
            read(name, saved, lambda path: read_text(path, 1))
    with pytest.raises(BadInput, match="more than 1 MiB"):
        read_text(pipe, 1)


def test_one_object_has_a_limit_that_a_list_of_them_has_not(read, monkeypatch):
    monkeypatch.setattr(limits, "OBJECT_MIB", 1)
    half = {"kind": "Secret", "data": "x" * 600_000}
    assert len(read("a.json", json.dumps({"kind": "List", "items": [half, half]}), items)) == 2
    with pytest.raises(BadInput, match="object of more than 1 MiB"):
        read("a.json", json.dumps({**half, "more": half}), items)


def test_a_long_value_is_cut_and_the_remedy_stays():
    with pytest.raises(BadInput, match=r"^a: cpu is x{200,300} \.\.\. x{200,300}; mend it$"), reading("a"):
        raise BadInput(f"cpu is {'x' * 100_000}; mend it")


def test_the_manual_states_the_limits():
    text = (Path(__file__).parents[2] / "docs/formats.md").read_text().partition("## Limits")[2]
    assert [name for name, value in vars(limits).items() if name.isupper() and f" {value:,} " not in text] == []


def test_yaml_is_read_as_kubernetes_reads_it(read):
    text = "base: &base {a: 1, b: Yes}\nitems:\n- {b: 2024-02-02, <<: *base, 3: =, c: ~, d: 12:30, e: '1', f: .5}"
    assert read("a.yaml", text)[0]["items"] == [{"a": 1, "b": "2024-02-02", "3": "=", "d": "12:30", "e": "1", "f": 0.5}]


VALUES = st.recursive(
    st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(-1e9, 1e9, width=32)
    | st.text("01.-e:~#ynoé \n", max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["items", "a", "1", "on"]), inner),
    max_leaves=8,
)


@given(st.lists(VALUES, min_size=1, max_size=2), st.sampled_from([True, False]))
def test_what_pyyaml_and_json_write_is_read_back(read, values, flow):
    documents = [{"items": values, "again": values}, *values]  # PyYAML writes the second as an alias
    assert read("a.yaml", yaml.safe_dump_all(documents, default_flow_style=flow)) == documents
    assert read("a.json", "\n".join(json.dumps(each, indent=1) for each in documents)) == documents


@given(st.lists(st.sampled_from([*"[]{},\n'\"|?%!", "a", ": ", "- ", "&a ", "*a ", "<<", "items", "---\n", "  ", "1"])))
def test_any_text_gives_documents_or_a_message_of_one_line(read, pieces):
    for name in ("a.yaml", "a.json"):
        try:
            assert None not in read(name, "".join(pieces))
        except BadInput as error:
            assert str(error).isprintable()


def test_no_document_is_dropped(read):
    assert read("a.json", '{"a": 1}{"a": 1}', read_document) == {"a": 1}
    with pytest.raises(BadInput, match="2 documents that differ"):
        read("a.json", '{"a": 1}{"a": 2}', read_document)

    def groups(text):
        return read("a.json", text, lambda path: read_pages(path, "Groups", "Name"))

    pages = '{"Groups": [{"Name": "a"}, {"Name": "b"}], "NextToken": "x"} [{"Name": "b", "Size": 1}]'
    assert groups(pages) == {"Groups": [{"Name": "a"}, {"Name": "b", "Size": 1}]}
    with pytest.raises(BadInput, match="something other than Groups, each with its Name"):
        groups('{"Groups": [{"Name": "a"}]} {"Prices": []}')


def test_writing_keeps_a_link_and_a_mode_and_a_failure_keeps_the_file(tmp_path, monkeypatch):
    (path := tmp_path / "a.csv").touch(0o640)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_text(link, "old")
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o640)

    def fill_the_disk(draft, content):
        draft.write_text("n")
        raise OSError

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError):
        write_text(path, "new")
    assert (path.read_text(), sorted(tmp_path.iterdir())) == ("old", [path, link])
