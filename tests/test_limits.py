"""Input beyond the limits is refused quickly and in little memory, and no input crashes a parser."""

import gzip
import json
import re
import subprocess
import sys
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import reduced
from heteromed import InputError
from heteromed_cypher import catalogue
from heteromed_loaders import limits
from heteromed_loaders.notes.sections import arrival_sections
from heteromed_loaders.suggestion import suggest_mapping
from heteromed_loaders.terminology.codes import ICD_SYSTEMS, canonical_code
from heteromed_loaders.terminology.damage import DamagedCodeError, repair

HEADER = b"stay,kind,code\n"
READ_EACH = """
import json, resource, sys, time
from pathlib import Path
from heteromed import InputError
from heteromed.loading import Load

resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for path in map(Path, sys.argv[1:]):
    started = time.process_time()
    try:
        Load.read("table", [], mapping=path) if path.suffix == ".toml" else Load.read("events", [path])
    except InputError as error:
        peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
        print(json.dumps([path.name, str(error), time.process_time() - started, int(peak.split()[1]) >> 10]))
"""


def packed(start, megabyte, count):
    return gzip.compress(start) + gzip.compress(megabyte) * count


@pytest.mark.skipif(sys.platform != "linux", reason="It reads its peak memory from /proc.")
def test_input_beyond_a_limit_is_refused_within_ten_seconds_and_500_mb(tmp_path):
    rows = b"1,lab,a\n" * (1 << 17)
    cases = {
        "line.csv.gz": (packed(HEADER, b"x" * (1 << 20), 4000), "a line is longer than the limit of 16 MB"),
        "line.jsonl.gz": (packed(b'{"stay": "', b"x" * (1 << 20), 4000), "a line is longer"),
        "quote.csv.gz": (packed(HEADER + b'1,lab,"', rows, 800), "row 2: a quote is unclosed"),
        "columns.csv": (HEADER[:-1] + b",x" * 200_000 + b"\n1,lab,a\n", "limit of 10,000 columns"),
        "bomb.csv.gz": (packed(HEADER, rows, 8000), "unpacks to over 1,024 MB"),
        "crowded.csv": (
            HEADER + b"".join(b"1,lab,%d\n" % n for n in range(limits.EVENTS_OF_A_STAY + 1)),
            "stay '1' has 100,001 different events",
        ),
        "large.toml": (b"#" * (limits.MAPPING_BYTES + 1), "larger than the limit of 1 MB"),
        "nested.toml": (b"stay = " + b"[" * 100_000, "not valid TOML"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "stay"
    book.save(tmp_path / "far.xlsx")
    expected = {name: message for name, (_, message) in cases.items()} | {
        "far.xlsx": "column XFD and row 1,048,576"
    }

    done = subprocess.run(
        [sys.executable, "-c", READ_EACH, *expected], cwd=tmp_path, capture_output=True, text=True
    )
    refusals = list(map(json.loads, done.stdout.splitlines()))
    assert [name for name, *_ in refusals] == list(expected), done.stderr
    for name, message, seconds, megabytes in refusals:
        assert name in message and expected[name] in message
        assert seconds < 10 and megabytes < 500, name


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "v.csv").write_text("id,who,when,n,DX1,DX2\n1,a,2020-01-01,3,4280,x;y\n2,a,2020-02-01,,486,\n")
    return folder


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(it)}" for key, it in value.items()) + "}"
    return "[" + ", ".join(map(toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


columns = st.sampled_from(
    ["id", "who", "when", "n", "DX1", "DX*", "DX1..DX2", "n..id", "{id}-{n}", "..", "{}", "[", ""]
)
words = columns | st.sampled_from(
    ["v.csv", "*", "**x", "/", ".", ";", "icd9", "{value}", "row", "stay", "\0"]
)
anything = st.recursive(
    words | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
rule_values = {
    **dict.fromkeys(["file", "missing", "separator", "system", "names", "value"], words),
    "hour": columns | st.integers(),
    "join": st.dictionaries(st.sampled_from(["stay", "patient"]), columns, max_size=1),
    "where": st.dictionaries(columns, anything, max_size=1),
    "values": st.dictionaries(words, words, max_size=2),
    "bands": st.tuples(words, st.integers(), words).map(list) | anything,
}
rule_keys = st.sampled_from(sorted(rule_values)).flatmap(
    lambda key: st.tuples(st.just(key), rule_values[key])
)
stay_keys = st.sampled_from(["patient", "start", "end", "position", "age"]) | words


@given(
    st.sampled_from(["diag", "lab"]),
    columns,
    st.lists(rule_keys, max_size=2),
    st.dictionaries(stay_keys, columns, max_size=1),
)
def test_any_mapping_loads_or_is_explained(folder, kind, column, keys, properties):
    stay, rule = {"id": "id"} | properties, {"columns": column} | dict(keys)
    (folder / "m.toml").write_text(f'file = "v.csv"\nstay = {toml(stay)}\n{kind} = {toml(rule)}\n')
    try:
        assert len(reduced("table", mapping=folder / "m.toml").stays) <= 2
    except InputError as error:
        assert re.search(r"m\.toml|v\.csv|property named", str(error))


fragments = st.sampled_from(
    [b"1", b"lab", b"a", b",", b",", b";", b"\n", b"\r", b'"', b" ", b"\0", b"\xe9", b"\xff\xfe", b"Total"]
)


@given(st.sampled_from([b"", HEADER, HEADER + b"1,lab,a\n"]), st.lists(fragments, max_size=12).map(b"".join))
def test_any_bytes_load_or_are_explained(folder, start, rest):
    (path := folder / "e.csv").write_bytes(start + rest)
    for read in (lambda: len(reduced("events", path).stays), lambda: suggest_mapping(path)):
        try:
            assert read()
        except InputError as error:
            assert "e.csv" in str(error)


codes = st.text("0123489.,-EV ²", max_size=8) | st.text(max_size=4) | st.just("9" * 400 + ".12345")


@given(st.sampled_from(["diag", "proc"]), st.sampled_from(ICD_SYSTEMS), st.lists(codes, max_size=5))
def test_repairs_touch_only_numbers_and_need_no_second_round(kind, system, given_codes):
    with suppress(DamagedCodeError):
        repaired = repair(kind, system, given_codes).codes
        assert all(re.fullmatch(r"[0-9.,]+", code) for code in repaired)
        spelled = [canonical_code(kind, system, repaired.get(code, code)) for code in given_codes]
        assert not repair(kind, system, spelled).codes


headings = st.sampled_from(
    [
        "Chief Complaint",
        "HPI",
        "PHYSICAL EXAM",
        "Hospital Course",
        "Lungs",
        "Zebra",
        "pain",
        ":",
        ":",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "#",
        "*",
    ]
)


@given(st.lists(headings | st.text(max_size=3), max_size=30).map("".join))
def test_a_notes_sections_lie_within_it_and_never_overlap(text):
    offsets = [0, *(offset for span in arrival_sections(text).spans for offset in span), len(text)]
    assert offsets == sorted(offsets)


texts = st.text(max_size=8) | st.just("pain, left: mild")
parameters = st.dictionaries(
    st.from_regex("[a-z]{1,6}", fullmatch=True),
    st.none() | st.integers() | texts | st.lists(texts, max_size=2),
)


@given(parameters, st.none() | st.integers() | texts | st.lists(texts, max_size=2))
def test_a_querys_header_gives_back_its_example(folder, example, value):
    written = ", ".join(f"{name}: {json.dumps(it)}" for name, it in example.items())
    (folder / "q.cypher").write_text(f"// Title\n// Purpose\n// :param {{{written}}}\nRETURN 1\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "_FOLDER", folder)
        query = catalogue.query_named("q")
    assert (query.title, query.purpose, query.example) == ("Title", "Purpose", example)
    with suppress(InputError):
        assert query.completed(dict.fromkeys(example, value)).keys() == example.keys()
