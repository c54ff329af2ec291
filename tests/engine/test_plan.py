import itertools
import json

import numpy as np
import pytest

import skyfix
from skyfix import Conditions, Grid, InputError, plan_network
from skyfix.studies import planning

POINTS = Grid(lat_deg=(26, 36), lon_deg=(106, 118), count=5).points_deg()


def sites(rng, count):
    return {
        f"site {i}": tuple(each)
        for i, each in enumerate(rng.uniform((18, 95), (45, 128), (count, 2)).tolist())
    }


def test_a_small_plan_is_the_best_set_by_the_cramer_rao_bound(rng):
    offered = sites(rng, 8)

    def mean_m(names):
        prior = {"arrival_sigma_s": 7e-6, "scatter_m": 11e3, "height_sigma_m": 50e3}
        bound = skyfix.cramer_rao([offered[name] for name in names], POINTS, **prior)
        return np.sqrt(np.trace(bound, axis1=1, axis2=2)).mean()

    best = min(itertools.combinations(offered, 4), key=mean_m)
    plan = plan_network(offered, POINTS, choose=4)
    assert (tuple(plan.chosen), plan.exhaustive) == (best, True)
    assert plan.mean_m == pytest.approx(mean_m(best), rel=0.01)  # a sphere against the ellipsoid


def test_exchanges_come_within_two_percent_of_every_set(rng, monkeypatch):
    offered = sites(rng, 16)
    best = plan_network(offered, POINTS, choose=5)
    monkeypatch.setattr(planning, "_EXHAUSTIVE", 0)
    plan = plan_network(offered, POINTS, choose=5)
    assert (best.exhaustive, plan.exhaustive) == (True, False)
    assert 1 - 1e-9 <= plan.mean_m / best.mean_m < 1.02
    assert plan_network(offered, POINTS, choose=5, workers=1) == plan


def test_a_site_in_the_skip_zone_is_not_chosen():
    existing = {"a": (48.0, 112.0), "b": (30.0, 91.0), "c": (14.0, 112.0)}
    offered, target = {"near": (31.0, 114.0), "far": (31.0, 133.0)}, [(31, 112)]
    sky = Conditions(times="2025-03-20T05:00", carriers_hz=19e6)
    assert list(
        plan_network(offered, target, choose=1, existing=existing, conditions=sky).chosen
    ) == ["far"]


def test_the_command_adds_a_site_and_writes_the_network(tmp_path, run_cli):
    table = tmp_path / "mine.csv"
    table.write_text("name,lat,lon\n<b>A</b>,40,105\nB,41,118\nC,36,100\nD,38,122\n")
    arguments = "plan", "--region", "26,36,106,118", "--stations", table, "--out", tmp_path / "out"
    plan = json.loads(run_cli(*arguments, "--json")[1])
    assert plan["chosen"][0]["lat_deg"] < 28
    assert plan["mean_km"] < 0.6 * plan["before_mean_km"]
    assert len(skyfix.read_stations(tmp_path / "out/stations.csv")) == 5
    assert "<b>A" not in (tmp_path / "out/report.html").read_text("utf-8")
    assert "Mean bound" in run_cli(*arguments, "--date", "2025-03-20", "--carrier-mhz", "5,9")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"choose": 2}, "choose=2"),
        ({"choose": 9}, "choose=9"),
        ({"choose": 3, "existing": {"site 0": (0, 0)}}, "both a candidate and an existing"),
        (
            {"choose": 3, "conditions": Conditions(times="2025-03-20T18:00", carriers_hz=60e6)},
            "too few hear it",
        ),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(options, message, rng):
    with pytest.raises(InputError, match=message):
        plan_network(sites(rng, 5), POINTS, **options)


def test_swapped_edges_and_the_users_own_table_are_refused(tmp_path, run_cli):
    assert "swapped" in run_cli("plan", "--region", "26,36,118,106", "--choose", 4)[2]
    (tmp_path / "stations.csv").write_text("mine")
    assert run_cli("plan", "--region", "26,36,106,118", "--choose", 4, "--out", tmp_path)[0] == 2
    assert (tmp_path / "stations.csv").read_text() == "mine"


def test_points_that_cannot_be_located_are_counted(rng):
    plan = plan_network(sites(rng, 5), [(31, 112), (10, 20)], choose=5)
    assert plan.blind_share == 0.5
