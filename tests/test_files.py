"""Files as people save them give the same records as clean ones, or an error that names the place."""

import gzip
import re
from datetime import datetime

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import links_of, reduced, stay_of, write_csv
from heteromed import InputError
from heteromed_loaders.files import Files, Text, spellings

CLEAN = """stay,start,kind,code,name,hour,value
007,2020-01-31,lab,na,"Sodium, blood",1.5,1234.5
007,2020-01-31,symp,pain,Douleur aiguë,,
8,2020-02-03,lab,na,"Sodium, blood",-2,0.25
"""
EUROPEAN = """stay;start;kind;code;name;hour;value
007;31.01.2020;lab;na;Sodium, blood;1,5;1.234,5
007;31.01.2020;symp;pain;Douleur aiguë;;
8;03.02.2020;lab;na;Sodium, blood;-2;0,25
"""
SAVED_AS = {
    "semicolons and decimal commas": EUROPEAN.encode(),
    "tabs in UTF-16": EUROPEAN.replace(";", "\t").encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "title": f"Export of stays\nMade 2020, by IT\n\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n8", "\n\n,,,,,,\n8").encode() + b"\n\n",
    "header case": CLEAN.replace("stay,start,kind", " Stay ,START,Kind").encode(),
    "kinds by label": CLEAN.replace(",symp,", ",Symptom,").replace(",lab,", ",LAB,").encode(),
    "blanks after commas": CLEAN.replace(',"', ', "').replace(",lab", ", lab").encode(),
    "American dates": CLEAN.replace("2020-01-31", "1/31/2020").replace("2020-02-03", "2/3/2020").encode(),
    "dates in words": CLEAN.replace("2020-01-31", "31 Jan 2020")
    .replace("2020-02-03", "03-Feb-2020")
    .encode(),
    "time zones": CLEAN.replace("01-31", "01-31T01:00:00+01:00").replace("02-03", "02-03T00:00Z").encode(),
    "SAS times": CLEAN.replace("2020-01-31", "31JAN2020:00:00:00")
    .replace("2020-02-03", "03FEB2020:00:00:00")
    .encode(),
    "UTC": CLEAN.replace("01-31", "01-31T00:00:00Z").replace("02-03", "02-03 00:00:00 UTC").encode(),
    "separate accents": CLEAN.replace("ë", "e\u0308").encode(),
    "invisible characters": CLEAN.replace("r a", "r\u00a0a")
    .replace("pain", "pain\0")
    .replace("\n8", "\n\u200b8")
    .encode(),
    "full-width digits": CLEAN.replace("\n8", "\n\uff18").replace("1234", "\uff11\uff1234").encode(),
    "a line of blanks": CLEAN.replace("\n8", "\n   \n8").encode(),
    "ids as floats": CLEAN.replace("\n8", "\n8.0").encode(),
    "totals": f"{CLEAN}Total,,,,,,1234.75\n".encode(),
    "psql's footer": f"{CLEAN}(3 rows)\n".encode(),
    "gzip under another name": gzip.compress(CLEAN.encode()),
    "Windows, far down": CLEAN.replace("\n007", "\n" + (" " * 1000 + "\n") * 1100 + "007", 1).encode(
        "cp1252"
    ),
    "R's missing values": CLEAN.replace("ë,,", "ë,NA,NA").encode(),
}


def read(tmp_path, content, name="events.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return reduced("events", tmp_path / name, **options)


def assert_is_the_clean_file(records):
    assert links_of(records) == {
        ("007", "lab:local:na"): (1.5, 1234.5, None),
        ("007", "symp:local:pain"): (None, None, None),
        ("8", "lab:local:na"): (-2, 0.25, None),
    }
    assert records.stays["start"].to_list() == [datetime(2020, 1, 31), datetime(2020, 2, 3)]
    assert records.concepts["name"].to_list() == ["Sodium, blood", "Douleur aiguë"]
    assert not records.left_out


@pytest.mark.parametrize("content", [CLEAN, *SAVED_AS.values()], ids=["clean", *SAVED_AS])
def test_a_file_means_the_same_however_it_was_saved(tmp_path, content):
    assert_is_the_clean_file(read(tmp_path, content))


def test_gzip_and_parquet_mean_the_same(tmp_path):
    assert_is_the_clean_file(read(tmp_path, gzip.compress(CLEAN.encode()), "events [1].csv.gz"))
    typed = pl.read_csv(CLEAN.encode(), schema_overrides={"stay": pl.String, "start": pl.Datetime})
    typed.write_parquet(tmp_path / "events.parquet")
    assert_is_the_clean_file(reduced("events", tmp_path / "events.parquet"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("stay,kind,code\n", "holds no stays"),
        ("stay,kind\n1,lab\n", "has no column 'code'. Its columns are: stay, kind"),
        ("stay,kind,code,Code\n1,lab,a,b\n", "2 columns named 'code'"),
        ("stay,kind,code\n1,lab,a\n\n2,labs,b\n", "row 4: unknown kind 'labs'. Did you mean 'lab'"),
        ("stay,kind,code,hour\n1,lab,a,1\n2,lab,b,soon\n", "row 3, column 'hour': 'soon' is not a number"),
        ("stay;kind;code;value\n1;lab;a;1,234\n", "row 2.*decimal comma or a thousands separator"),
        ("stay,kind,code,priority\n1,diag,a,1.5\n", "row 2.*not a whole number"),
        ("stay,kind,code,start\n1,lab,a,01/02/2020\n", "row 2.*--dates day-first"),
        ("stay,kind,code,start\n1,lab,a,13/02/2020\n2,lab,a,02/13/2020\n", "row 3.*day first"),
        ("stay,kind,code,start\n1,lab,a,2020-02-30\n", "row 2.*not a date"),
        ("stay,kind,code,start\n1,lab,a,2020\n", "row 2.*not a whole date"),
        ("stay,kind,code,name,x\n1,lab,a,b,\n2,lab,a,Pain, chest,\n", "row 3: 6 cells under a header of 5"),
        ('stay,kind,code\n1,lab,"a\n2,lab,b\n', "row 2: a quote is unclosed"),
        ("patient,stay,kind,code\na,1,lab,x\nb,1,lab,y\n", "row 3: stay '1' has patient 'b', but 'a'"),
        (
            "stay,kind,system,code\n1,diag,icd9,4280\n2,diag,icd9,42\n",
            "row 3.*'42' has lost its leading zeros",
        ),
        (f"stay,kind,code\n1,lab,{'x' * 3000}\n", "row 2: the code is longer than"),
        ("stay,kind,code,start\n1,lab,a,43861\n", "row 2.*a day's number"),
        (
            "stay,kind,code\n1,lab,a\n1.2E+11,lab,a\n",
            r"row 3: a spreadsheet has turned the id into '1.2E\+11'",
        ),
        ("stay,kind,code\n1,lab,#REF!\n", "row 2: a spreadsheet has turned the code into '#REF!'"),
        ("stay,kind,system,code\n1,proc,icd9,03-Nov\n", "row 2.*'03-Nov' has been turned into a date"),
        ("stay,kind,system,code\n1,diag,icd9,4280.0\n2,diag,icd9,42.0\n", "row 3.*lost its leading zeros"),
        (b"PK\x03\x04 a workbook", "workbook"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_the_file_place_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"events.csv.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("rows", [10, 400_000])
def test_a_truncated_gzip_is_refused(tmp_path, rows):
    whole = gzip.compress(b"stay,kind,code\n" + b"".join(b"%d,lab,a\n" % n for n in range(rows)), 1)
    with pytest.raises(InputError, match=r"events\.csv\.gz is a truncated"):
        read(tmp_path, whole[:-20], "events.csv.gz")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SHEET = [
    ["Export of stays"],
    [],
    [None, "Stay", "start", "kind", "code", "name", "hour", "value"],
    [None, "007", datetime(2020, 1, 31), "lab", "na", "Sodium, blood", 1.5, 1234.5],
    [None, "007", "31.01.2020", "symp", "pain", "Douleur aiguë", "#N/A"],
    [None, 8, datetime(2020, 2, 3), "lab", "na", "Sodium, blood", -2, 0.25],
]


def test_a_workbook_means_the_same(tmp_path):
    records = reduced(
        "events", workbook(tmp_path / "e.XLSX", About=[["Made by IT"]], Data=[*SHEET, [None, "Total", 3]])
    )
    assert_is_the_clean_file(records)
    assert records.notes == [
        "Of e.XLSX, only the sheet 'Data' was read.",
        "e.XLSX, row 7, 'Total', was left out as a footer.",
    ]


def test_a_bad_workbook_is_explained(tmp_path):
    with pytest.raises(InputError, match="row 7, column 'hour': '#DIV/0!' is not a number"):
        reduced(
            "events",
            workbook(tmp_path / "e.xlsx", Data=[*SHEET, [None, 9, None, "lab", "k", None, "#DIV/0!"]]),
        )
    with pytest.raises(InputError, match="the sheets 'May' and 'June' both have the columns"):
        reduced("events", workbook(tmp_path / "e.xlsx", May=SHEET, June=SHEET))
    with pytest.raises(InputError, match=r"e\.xlsx is damaged"):
        read(tmp_path, (tmp_path / "e.xlsx").read_bytes()[:2000], "e.xlsx")


@pytest.mark.parametrize(
    ("kind", "system", "given_codes", "codes", "remark"),
    [
        ("diag", "icd9", "38.90 401.90 486.00 250.00", "038.9 250.00 401.9 486", "3 codes .* were repaired"),
        ("diag", "icd9", "401.899999999 428.0", "401.9 428.0", "401.899999999 to 401.9"),
        ("diag", "icd9", "4280.0 486.0", "428.0 486", "4280.0 to 4280"),
        ("diag", "icd9", "428.0 4019", "401.9 428.0", "^$"),
        ("diag", "icd9", "401.9 428 410.7", "401.9 410.7 428", "410.7, 428, may have lost zeros"),
        ("diag", "icd9", "4280 389", "389 428.0", "389 may have lost a leading zero"),
        ("diag", "icd10", "I10 NA - NULL", "I10", "^$"),
        ("proc", "icd10", "16070", "0016070", "16070 to 0016070"),
    ],
)
def test_damaged_codes_are_repaired_or_named(tmp_path, kind, system, given_codes, codes, remark):
    records = read(
        tmp_path,
        "stay,kind,system,code\n" + "".join(f"1,{kind},{system},{it}\n" for it in given_codes.split()),
    )
    assert records.concepts["code"].to_list() == codes.split()
    assert re.search(remark, " ".join(records.notes))


def test_quotes_can_be_plain_text(tmp_path):
    (path := tmp_path / "names.csv").write_text('id\tname\n1\t"Golden" staph\n2\t5" needle\n')
    names = Files().open(path, ["id"], bare_quotes=True).read(name=Text("name")).collect()
    assert names["name"].to_list() == ['"Golden" staph', '5" needle']


def test_an_option_settles_ambiguous_dates(tmp_path):
    content = "stay,kind,code,start\n1,lab,a,01/02/2020\n"
    assert stay_of(read(tmp_path, content, dates="day-first"), "1")["start"] == datetime(2020, 2, 1)
    assert stay_of(read(tmp_path, content, dates="month-first"), "1")["start"] == datetime(2020, 1, 2)


def test_incomplete_rows_are_counted(tmp_path):
    records = read(tmp_path, "stay,kind,code\n1,lab,a\n1,lab,\n1,lab,\n,lab,a\n2,,a\n")
    assert records.left_out == {
        ("events.csv", "lab", "no code"): 2,
        ("events.csv", "lab", "no stay id"): 1,
        ("events.csv", "event", "no kind"): 1,
    }


maybe_number = st.none() | st.integers(-50, 50).map(lambda n: n / 2)


@given(st.lists(st.tuples(maybe_number, maybe_number), min_size=1, max_size=6))
def test_repeats_keep_the_earliest_hour_and_the_first_value(tmp_path_factory, repeats):
    rows = [["1", "lab", "a", *repeat] for repeat in repeats]
    path = write_csv(
        tmp_path_factory.mktemp("repeats") / "e.csv", ["stay", "kind", "code", "hour", "value"], rows
    )
    by_time = sorted(repeats, key=lambda repeat: (repeat[0] is None, repeat[0] or 0))
    value = next((value for _, value in by_time if value is not None), None)
    assert links_of(reduced("events", path)) == {("1", "lab:local:a"): (by_time[0][0], value, None)}


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_survive_any_local_spelling(cents, marks):
    texts = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert spellings.numbers(texts) == [n / 100 for n in cents]


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), max_size=5),
    st.sampled_from(
        ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%Y/%m/%d %H:%M", "%b %d, %Y %H:%M"]
    ),
)
def test_times_survive_any_local_spelling(times, format):
    times = [time.replace(second=0, microsecond=0) for time in [*times, datetime(2020, 1, 31)]]
    assert spellings.times([time.strftime(format) for time in times], None) == times


ISO_FORMATS = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M+00", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"]
ISO_FORMATS += ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%d.%m.%Y", "%Y/%m/%d %H:%M:%S"]


@given(
    st.lists(
        st.tuples(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), st.sampled_from(ISO_FORMATS)),
        min_size=1,
        max_size=3,
    )
)
def test_a_time_is_read_alike_whatever_spelling_stands_above_it(tmp_path_factory, times):
    rows = [[n, "lab", "a", time.strftime(format)] for n, (time, format) in enumerate(times)]
    path = write_csv(tmp_path_factory.mktemp("times") / "e.csv", ["stay", "kind", "code", "start"], rows)
    expected = [datetime.strptime(time.strftime(format), format) for time, format in times]
    assert reduced("events", path).stays["start"].to_list() == expected


@given(st.text(alphabet="0123456789.,-+/: eETZ", max_size=14) | st.text(max_size=6))
def test_odd_cells_are_read_or_named_but_never_crash(text):
    for parse in (spellings.numbers, lambda texts: spellings.times(texts, None)):
        try:
            assert len(parse([text])) == 1
        except spellings.CellError as error:
            assert error.text == text
