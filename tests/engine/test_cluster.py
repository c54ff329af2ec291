"""Studies and corpora on a real Dask scheduler, with worker processes on loopback."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

import skyfix
from skyfix import parallel

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    """The scheduler's address, and two workers' processes."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=0, **local) as scheduler, ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        workers = [stack.enter_context(subprocess.Popen(command)) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        with distributed.Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield scheduler.scheduler_address, workers


def test_a_corpus_is_the_same_from_a_cluster(cluster, tmp_path, run_cli):
    for name, where in (("there", ("--cluster", cluster[0])), ("here", ())):
        assert run_cli("corpus", "pair", "--count", 120, "--out", tmp_path / name, *where)[0] == 0
    assert skyfix.open_corpus(tmp_path / "there").equals(skyfix.open_corpus(tmp_path / "here"))


def test_a_study_outlives_a_killed_worker(cluster):
    (address, workers), done = cluster, []
    study = skyfix.Study(scenario="paper", depth="delay", trials=300_000, solvers=["one-hop"])

    def progress(more, total):
        done.append(more)
        if len(done) == 4:
            workers[0].kill()

    results = skyfix.run_study(study, cluster=address, progress=progress)
    assert workers[0].poll() is not None
    assert len(done) > 10
    assert results.equals(skyfix.run_study(study))


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(skyfix.InputError, match="no Dask scheduler answers"):
            skyfix.run_study("iri", cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
