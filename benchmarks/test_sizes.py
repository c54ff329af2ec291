"""Each public function on one item, a usual batch and ten times that, on one thread."""

import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hfmodem.sabir.sim.watterson import Watterson
from numpy.testing import assert_allclose

import skyfix
from benchmarks import awkward
from benchmarks.awkward import SAMPLES, TIME
from benchmarks.clock import seconds
from benchmarks.test_ionosphere import LAYERS
from skyfix import urban
from tests import twins
from tests.conftest import real_data

rates = pytest.mark.parametrize(("rate_hz", "usual"), [(12_000, 40), (1_250_000, 3)])
networks = pytest.mark.parametrize("stations", [4, 24])


@pytest.fixture
def sized(scaling):
    """`prepare` makes the input of a size. Memory is what NumPy holds beyond that input."""

    def run(work, usual, prepare, call, peer=None):
        sizes, times, megabytes, peer_times = (1, usual, 10 * usual), [], [], []
        for size in sizes:
            given = prepare(size)
            tracemalloc.start()
            assert call(given) is not None
            megabytes.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
            (first,) = seconds(partial(call, given), 1)
            times.append(min([first, *seconds(partial(call, given), min(int(0.5 / first), 5))]))
            if peer and size <= usual:
                peer_times.append(min(seconds(partial(peer, given), 2)))
        scaling(work, sizes, times, megabytes, peer_times)

    return run


def pairs(rate_hz, count):
    return awkward.signals(2, rate_hz, count).swapaxes(0, 1)


def scipy_maps(both, rate_hz, weightings):
    return [
        twins.gcc_maps(*each[:, None].astype(np.complex64), int(0.02 * rate_hz), weightings)[0]
        for each in both.swapaxes(0, 1)
    ]


@rates
@pytest.mark.parametrize("preset", ["ccir-poor", "SkyPath"])
def test_channel(sized, rate_hz, usual, preset):
    path = skyfix.SkyPath(from_deg=(52.5, 13.4), to_deg=(41.9, 12.5), time=TIME, carrier_hz=9e6)
    chosen = path if preset == "SkyPath" else preset
    peer = Watterson("poor", rate_hz, np.random.default_rng(1))
    sized(
        f"apply_channel, {preset}, {rate_hz} Hz",
        usual,
        lambda count: pairs(rate_hz, count)[0],
        partial(skyfix.apply_channel, sample_rate_hz=rate_hz, preset=chosen, seed=1, workers=1),
        None if chosen is path else lambda iq: [peer(row) for row in iq],
    )


@rates
def test_maps(sized, rate_hz, usual):
    def ours(both):
        return skyfix.gcc_maps(*both, sample_rate_hz=rate_hz, workers=1)

    peer = partial(scipy_maps, rate_hz=rate_hz, weightings=("phat", "scot", "ml"))
    assert_allclose(ours(pairs(rate_hz, 2)), peer(pairs(rate_hz, 2)), atol=5e-3)
    sized(f"gcc_maps, {rate_hz} Hz", usual, partial(pairs, rate_hz), ours, peer)


@rates
@pytest.mark.parametrize("method", ["gcc-phat", "fs-gcc", "first-arrival", "lag-net"])
def test_delays(sized, rate_hz, usual, method):
    sized(
        f"estimate_tdoa, {method}, {rate_hz} Hz",
        usual,
        partial(pairs, rate_hz),
        lambda both: skyfix.estimate_tdoa(*both, sample_rate_hz=rate_hz, method=method, workers=1),
        partial(scipy_maps, rate_hz=rate_hz, weightings=("phat",))
        if method == "gcc-phat"
        else None,
    )


@networks
@pytest.mark.parametrize("method", ["one-hop", "skywave", "sdp", "gauss-newton", "chan-ho"])
def test_solve(sized, stations, method):
    places = awkward.network(max(stations, 6 * (method == "sdp")))
    peers = {
        "one-hop": lambda rows: [twins.fit_one_hop(places, row, 3e3, (48, 9)) for row in rows],
        "sdp": partial(skyfix.solve, places, method="sdp-clarabel", workers=1),
    }
    sized(
        f"solve, {method}, {len(places)} stations",
        200,
        partial(awkward.delays, places),
        partial(skyfix.solve, places, method=method, workers=1),
        peers.get(method),
    )


@networks
def test_solve_with_rays(sized, stations):
    places = awkward.network(stations)
    call = partial(skyfix.solve, places, time=TIME, carrier_hz=7e6, workers=1)
    sized(f"solve, with rays, {stations} stations", 3, partial(awkward.delays, places), call)


@networks
def test_gdop(sized, stations):
    call = partial(skyfix.gdop, awkward.network(stations), workers=1)
    sized(f"gdop, {stations} stations", 100_000, lambda n: awkward.strided(awkward.points(n)), call)


@pytest.mark.parametrize(
    ("stations", "rate_hz", "usual"), [(4, 12_000, 10), (24, 12_000, 2), (4, 1_250_000, 2)]
)
def test_locate(sized, stations, rate_hz, usual):
    sized(
        f"locate, {stations} stations, {rate_hz} Hz",
        usual,
        partial(awkward.signals, stations, rate_hz),
        lambda iq: skyfix.locate(iq, awkward.network(stations), sample_rate_hz=rate_hz, workers=1),
    )


@rates
def test_simulation(sized, rate_hz, usual):
    chosen, options = awkward.scenario(4, rate_hz), {"seed": 1005, "workers": 1}
    sized(
        f"simulate, 4 stations, {rate_hz} Hz",
        usual,
        int,
        lambda count: skyfix.simulate(chosen, count=count, **options),
    )
    samples = partial(skyfix.make_samples, chosen, **options)
    sized(f"make_samples, {rate_hz} Hz", usual, np.arange, samples)
    for source in ("am", "ssb", "cw", "fsk", "psk", "ofdm", "chirp"):
        signal = partial(skyfix.make_signal, source, sample_rate_hz=rate_hz, **options)
        sized(
            f"make_signal, {source}, {rate_hz} Hz",
            usual,
            int,
            lambda count, signal=signal: signal(samples=SAMPLES[rate_hz], batch=count),
        )


def test_rays(sized):
    sized(
        "trace_rays",
        100_000,
        lambda count: awkward.strided(np.linspace(5, 45, count)),
        lambda up: skyfix.trace_rays(skyfix.Layers(*LAYERS.T), carrier_hz=10e6, elevation_deg=up),
    )
    call = partial(skyfix.trace_link, (60, 25), time=TIME, carrier_hz=9e6, workers=1)
    sized("trace_link", 1000, lambda count: awkward.strided(awkward.points(count)), call)


@networks
def test_studies(sized, stations):
    sized(
        f"run_study, delays, {stations} stations",
        500,
        lambda trials: skyfix.Study(
            scenario=awkward.scenario(stations), depth="delay", trials=trials
        ),
        partial(skyfix.run_study, workers=1),
    )
    candidates = {str(i): tuple(each) for i, each in enumerate(awkward.network(60).tolist())}
    call = partial(skyfix.plan_network, candidates, choose=stations, workers=1)
    sized(f"plan_network, {stations} of 60, by points", 30, awkward.points, call)


@pytest.mark.parametrize("stations", [4, 12])
def test_among_buildings(sized, stations):
    scene = urban.read_scene(real_data("buildings") / "hannover_mhh_campus.geojson")
    masts = np.column_stack(((awkward.network(stations) - (48, 9)) * (30, 20), [30] * stations))
    database = urban.build_database(
        scene, masts, carrier_hz=3.5e9, area_m=(-200, 200, -200, 200), step_m=10, worlds=1
    )
    locator, usual = urban.train(database, bandwidth_hz=7e6), 400 // stations
    trace = partial(urban.trace, scene, masts, carrier_hz=3.5e9, workers=1)

    def places(count):
        return awkward.strided(database.site.scatter_m(scene, count, 1005))

    paths = trace(places(10 * usual), workers=None)
    made = urban.simulate(paths, bandwidth_hz=7e6, seed=1005, samples=5003)

    def heard(count):
        return replace(made, iq=awkward.strided(made.iq[:count]))

    def given(made):
        return {"iq": made.iq, "sample_rate_hz": made.sample_rate_hz, "workers": 1}

    sized(f"urban.trace, Hannover, {stations} sensors", usual, places, trace)
    sized(
        f"urban.estimate_paths, {stations} sensors",
        usual,
        heard,
        lambda made: urban.estimate_paths(bandwidth_hz=7e6, **given(made)),
    )
    sized(
        f"urban.locate, {stations} sensors",
        usual,
        heard,
        lambda made: urban.locate(locator, **given(made)),
    )
