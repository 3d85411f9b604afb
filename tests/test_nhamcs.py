"""The README's headline figure, through the product."""

import pytest

import heteromed
from helpers import small_home


@pytest.fixture
def hm(tmp_path):
    """A server of its own, since erasing these records would take as long as loading them."""
    home = small_home(tmp_path / "home")
    with heteromed.connect(home.folder) as connection:
        yield connection
    home.stop()


@pytest.mark.managed
def test_the_default_model_on_a_later_year(hm, real_data):
    folder = real_data("nhamcs-ed")
    hm.load("table", *folder.glob("nhamcs_ed_201[678].csv.gz"), mapping="nhamcs", split="fit")
    hm.load("table", folder / "nhamcs_ed_2019.csv.gz", mapping="nhamcs", split="test")
    hm.train(name="default")
    table = hm.evaluate().set_index("model")
    assert set(table["stays"]) == {19_271}
    assert round(table["map@10"]["popularity"], 3) == 0.05
    assert table["map@10"]["default"] >= 0.365
    assert hm.rank(findings=["chest pain", "ECG: ordered"])["code"][0].startswith("R07")
    assert hm.rank(text="burning on urination, no chest pain")["code"][0] == "N39.0"
    assert hm.rank(findings=["dizzy"])["code"][0] == "R42"
    assert table["gain_low"]["ridge"] > 0
    assert hm.evaluate("calibration")["error"].iloc[-1] <= 0.01
