import gzip

import numpy as np
import pytest

from heteromed import InputError
from heteromed.simulation import simulate
from heteromed.simulation.clinic import PAPER_SCALE, Clinic
from heteromed.simulation.stays import draw_events, draw_stays


def test_paper_scale_has_the_published_vocabulary_and_links():
    random = np.random.default_rng(0)
    events = draw_events(Clinic(1), draw_stays(PAPER_SCALE, random), random)
    published = {
        "brings": (5605, 292),
        "drugs": (6000, 757),
        "symptoms": (1602, 307),
        "procedures": (1673, 94),
    }
    for name, (concepts, thousands) in published.items():
        assert events[name]["concept"].n_unique() == concepts
        assert len(events[name]) / PAPER_SCALE == pytest.approx(thousands * 1000 / 36_641, rel=0.02)
    labs = [events["labs"], events["normal labs"]]
    assert sum(it["concept"].n_unique() for it in labs) == 1870
    assert sum(map(len, labs)) / PAPER_SCALE == pytest.approx(1_950_000 / 36_641, rel=0.02)


def test_a_seed_fixes_the_records(tmp_path):
    def tables(seed):
        simulate(tmp_path, 60, seed)
        return {path.name: gzip.decompress(path.read_bytes()) for path in tmp_path.glob("*.gz")}

    assert tables(1) == tables(1) != tables(2)


def test_tables_have_the_real_releases_columns(hospital_files, real_data):
    for path in hospital_files.glob("*.gz"):
        with (
            gzip.open(path, "rt") as ours,
            gzip.open(real_data("mimic-iii-demo") / path.name, "rt") as theirs,
        ):
            assert ours.readline().replace('"', "").lower() == theirs.readline()


def test_real_files_are_never_overwritten(tmp_path):
    (tmp_path / "ADMISSIONS.csv.gz").write_text("precious")
    with pytest.raises(InputError, match="holds other files"):
        simulate(tmp_path, 10)


def test_the_hospital_has_repeat_visits_and_says_that_it_is_simulated(hospital):
    assert hospital.query("MATCH (a)-[:NEXT]->(b) WHERE a.start < b.start RETURN count(*)").iat[0, 0] > 100
    assert hospital.models()["simulated"].all()
    assert hospital.status()["detail"].str.contains("simulated").any()
