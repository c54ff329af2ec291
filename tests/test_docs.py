"""The manual's examples run, and print what it says."""

import doctest
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import typer.main

import skyfix
from skyfix.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page):
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        assert not anchor or anchor in anchors(file), (target, anchor)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_line_parses(page):
    for line in re.findall(r"^skyfix ([^>#\n]*)", "".join(blocks(page, "sh")), re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("skyfix", words).params


def test_the_reference_has_every_public_name_and_command():
    named = set(re.findall(r"`([\w ]+)`", (ROOT / "docs/reference.md").read_text("utf-8")))
    commands = typer.main.get_command(app).commands
    steps = [f"urban {step}" for step in commands["urban"].commands]
    assert not {*skyfix.__all__, *skyfix.urban.__all__, *commands, *steps} - named - {"urban"}


def test_the_example_tables_give_a_fix(tmp_path, run_cli):
    tables = blocks(ROOT / "docs/locating.md", "csv")
    stations, delays = tmp_path / "stations.csv", tmp_path / "delays.csv"
    stations.write_text(tables[0])
    delays.write_text(tables[1])
    (fix,) = json.loads(run_cli("locate", "--tdoa", delays, "--stations", stations, "--json")[1])[
        "fixes"
    ]
    assert (fix["status"], round(fix["lat_deg"]), round(fix["lon_deg"])) == ("ok", 34, 109)


def test_the_example_scenario_and_study_run(tmp_path):
    parts = [blocks(ROOT / "docs" / name, "toml")[0] for name in ("scenarios.md", "studies.md")]
    (tmp_path / "mine.toml").write_text("\n".join(parts))
    study = replace(skyfix.load_study(tmp_path / "mine.toml"), grid=None, trials=8)
    assert skyfix.run_study(study)["error_km"].shape == (1, 2, 2, 8)
    assert skyfix.simulate(tmp_path / "mine.toml", seed=0)[0].shape == (1, 5, 18_000)
