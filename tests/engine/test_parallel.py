import pytest

from skyfix.parallel import run_chunks


@pytest.mark.parametrize("workers", [1, 2, 9, None])
def test_every_row_is_done_once(workers):
    rows, reported = [], []
    run_chunks(
        lambda part: rows.extend(range(100)[part]),
        100,
        chunk=7,
        workers=workers,
        progress=reported.append,
    )
    assert sorted(rows) == list(range(100))
    assert sum(reported) == 100


@pytest.mark.parametrize("workers", [1, 2])
def test_an_error_is_raised_and_stops_the_rest(workers):
    started = []

    def fail(part):
        started.append(part)
        raise KeyError

    with pytest.raises(KeyError):
        run_chunks(fail, 1000, chunk=1, workers=workers)
    assert len(started) <= workers
