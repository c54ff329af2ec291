"""The manual's examples run, and print what it says."""

import doctest
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import skyfix

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page):
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed
    for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()


def test_the_example_tables_give_a_fix(tmp_path, run_cli):
    tables = re.findall(
        r"```csv\n(.*?)```", (ROOT / "docs/locating.md").read_text("utf-8"), re.DOTALL
    )
    stations, delays = tmp_path / "stations.csv", tmp_path / "delays.csv"
    stations.write_text(tables[0])
    delays.write_text(tables[1])
    (fix,) = json.loads(run_cli("locate", "--tdoa", delays, "--stations", stations, "--json")[1])[
        "fixes"
    ]
    assert (fix["status"], round(fix["lat_deg"]), round(fix["lon_deg"])) == ("ok", 34, 109)


def test_the_example_scenario_and_study_run(tmp_path):
    text = "".join(
        (ROOT / "docs" / name).read_text("utf-8") for name in ("scenarios.md", "studies.md")
    )
    (tmp_path / "mine.toml").write_text(
        "\n".join(re.findall(r"```toml\n(.*?)```", text, re.DOTALL))
    )
    study = replace(skyfix.load_study(tmp_path / "mine.toml"), grid=None, trials=8)
    assert skyfix.run_study(study)["error_km"].shape == (1, 2, 2, 8)
    assert skyfix.simulate(tmp_path / "mine.toml", seed=0)[0].shape == (1, 5, 18_000)
