import json

from skyfix.studies import reproduce

TINY = reproduce.Size(
    links=4,
    pulses=2048,
    samples=8,
    epochs=1,
    dense_samples=32,
    search=False,
    pairs=4,
    trials=3,
    step_deg=13,
    map_trials=1,
    segments=3,
)


def test_every_figure_and_table_of_the_paper_is_redone(tmp_path, run_cli, monkeypatch):
    monkeypatch.setitem(reproduce.SIZES, "tiny", TINY)
    status, text, _ = run_cli("reproduce", "--size", "tiny", "--out", tmp_path, "--json")
    titles, page = json.loads(text)["tables"], (tmp_path / "report.html").read_text("utf-8")
    assert status == 0
    for number in (1, 3, 4, 5, 6):
        assert any(f"Table {number}" in title for title in titles)
    assert page.count("data:image/png") >= 9
    assert "simulated" in page
