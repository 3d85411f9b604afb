"""A restored graph equals the saved one, and a restore that cannot be right changes nothing."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import clinic_rows, load_rows, mode, snapshot
from heteromed import InputError, NotFoundError
from heteromed.backups import archive
from heteromed.backups.save import stored_schema
from heteromed.backups.values import decoded, encoded

ODD_VALUES = """CREATE (a:`Odd ``one`:Note {
  nan: 0.0 / 0.0, big: 9223372036854775807, wide: [0.1, 1e300], narrow: [0.5, -2.0], whole: [1, 2], none: [], yes: [true],
  text: 'é\\n"', date: date("0001-02-03"), times: [localtime("01:02:03.123456789")], time: time("01:02:03-03:30"),
  local: localdatetime("2020-01-02T03:04:05.000000001"), utc: datetime("2020-01-02T03:04:05.000000001Z"),
  offset: datetime("2020-01-02T03:04+05:45"), zoned: datetime("2020-07-02T03:04[Europe/Oslo]"),
  span: duration("P1M-2DT3.5S"), flat: point({x: 1, y: 2}), place: point({latitude: 1, longitude: 2, height: 3})
})-[:`ODD ``LINK` {narrow: [0.5], date: date("2020-01-01")}]->(a), ()"""


def everything(hm):
    """The server spells the values too, since the driver hides some differences."""
    spelled = hm.graph.read(
        "MATCH (n) UNWIND keys(n) AS key "
        "RETURN key + valueType(n[key]) + coalesce(toStringOrNull(n[key]), '') AS it ORDER BY it"
    )
    return snapshot(hm), spelled.values, stored_schema(hm.graph)


def answers(hm):
    tables = (
        hm.rank("s1-1"),
        hm.explain("s1-1", "I50.9"),
        hm.predict(task="next-visit"),
        hm.query("find_concept", text="edema"),
        hm.status(),
    )
    return [table.round(5).to_csv() for table in tables]


@pytest.mark.managed
def test_a_restore_brings_back_the_whole_graph_and_its_answers(trained, tmp_path, cli):
    trained.graph.write(ODD_VALUES)
    saved, said, file = everything(trained), answers(trained), tmp_path / "a backup.zip"
    assert cli(trained, "backup", file).exit_code == 0
    assert mode(file) == 0o600
    # The present graph has other nodes, and a model of the same number with longer vectors.
    trained.graph.write("MATCH (n) WHERE n:Note OR labels(n) = [] DETACH DELETE n")
    trained.drop_model("old")
    trained.graph.write("MATCH (meta:Meta) SET meta.models_made = 0")
    load_rows(trained, tmp_path, clinic_rows(30, seed=1), dataset="other", prefix="x")
    trained.train(epochs=1, metapaths="none", dimensions=24)
    present = everything(trained)

    refused = cli(trained, "restore", file)
    assert (refused.exit_code, everything(trained)) == (1, present)
    assert "--replace" in refused.stderr
    # The second time, the indexes are the same ones, and still hold what they replace.
    for _ in range(2):
        assert cli(trained, "restore", file, "--replace").exit_code == 0
        assert everything(trained) == saved
        assert answers(trained) == said


def test_a_backup_of_the_first_format_gives_the_answers_that_it_gave(hm):
    """Never make these files again: they stand for the backups that users keep."""
    data = Path(__file__).parent / "data"
    hm.restore(data / "format-1.zip")
    said = {
        task: pd.read_csv(
            data / f"format-1-{task}.csv", dtype=dict.fromkeys(["stay", "patient", "code"], str)
        )
        for task in ("diagnosis", "next-visit")
    }
    # Without the stored chances, the network itself has to answer.
    hm.graph.write(
        "MATCH (model:Model {task: 'next-visit'}), (it:Patient) SET it[model.current_property] = null"
    )
    for task, rows in said.items():
        now = hm.predict(task=task, split="test", top=3)
        assert now["code"].tolist() == rows["code"].tolist()
        assert now["probability"].tolist() == pytest.approx(rows["probability"].tolist(), abs=1e-4)
    first = said["diagnosis"].head(3)
    assert hm.rank(first["stay"][0], top=3)["score"].tolist() == pytest.approx(
        first["score"].tolist(), abs=1e-3
    )


def test_a_damaged_or_newer_backup_changes_nothing(trained, clinic_backup, tmp_path):
    before, whole = snapshot(trained), clinic_backup.read_bytes()
    middle, file = len(whole) // 2, tmp_path / "bad.zip"
    for content in (b"", b"stay,kind\n", whole[:middle], whole[:middle] + bytes(64) + whole[middle + 64 :]):
        file.write_bytes(content)
        with pytest.raises(InputError, match="is damaged, or is not a HeteroMed backup"):
            trained.restore(file, replace=True)
    with archive.writing(file, 99):
        pass
    with pytest.raises(InputError, match=r"has format 99.*Upgrade"):
        trained.restore(file, replace=True)
    with pytest.raises(InputError, match="There is no file"):
        trained.restore(tmp_path, replace=True)
    assert snapshot(trained) == before


def test_a_backup_replaces_a_file_only_if_asked_and_only_when_whole(trained, tmp_path, monkeypatch):
    (file := tmp_path / "monday.zip").write_text("the last one")
    with pytest.raises(InputError, match="--force"):
        trained.backup(file)

    def fail(*arguments):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"monday\.zip: No space left"):
        patch.setattr(archive.Writer, "add", fail)
        trained.backup(file, force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the last one"]
    assert zipfile.is_zipfile(trained.backup(file, force=True))


def test_an_empty_database_is_not_backed_up(hm, tmp_path):
    with pytest.raises(NotFoundError, match="no stays"):
        hm.backup(tmp_path / "empty.zip")
    assert not list(tmp_path.iterdir())


def test_any_wrong_bit_is_noticed_or_harmless(tmp_path):
    file, part = tmp_path / "small.zip", {"ids": [1, 2, 3]}
    with archive.writing(file, 1) as parts:
        parts.add("nodes", part)
    whole, noticed = int.from_bytes(content := file.read_bytes()), 0
    for bit in range(8 * len(content)):
        file.write_bytes((whole ^ 1 << bit).to_bytes(len(content)))
        try:
            assert list(archive.Reader(file).parts("nodes")) == [part]
        except InputError:
            noticed += 1
    assert noticed > 4 * len(content)


SCALARS = (st.text(), st.integers(), st.booleans(), st.floats(), st.floats(width=32))


@given(st.one_of(st.binary(), *SCALARS, *map(st.lists, SCALARS)))
def test_values_survive_json(value):
    assert repr(decoded(json.loads(json.dumps(encoded(value))))) == repr(value)
