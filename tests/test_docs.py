"""The manual's examples run, and print what it says."""

import doctest
import json
import re
from pathlib import Path

import pytest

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
