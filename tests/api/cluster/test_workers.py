"""The seam itself: order, errors, refusals and lost processes."""

import shutil
import socket
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

import rxlucid
from rxlucid import InputError
from rxlucid.api.cluster import client, workers_at
from rxlucid.api.cluster.installation import Installation
from rxlucid.drugs import store
from tests.api.cluster.jobs import Nap, fussy


def mapped(scheduler, job, parts, **options):
    with workers_at(scheduler) as workers:
        return list(workers.map(job, parts, **options))


def test_outcomes_keep_their_order_and_each_worker_opens_the_job_once(cluster):
    naps = [0.3, 0.01, 0.1, *[0.04] * 30, 0.02]
    done = mapped(cluster.address, Nap(), naps)
    assert [seconds for seconds, *_ in done] == naps
    assert len({pid for _, pid, _ in done}) == len({copy for *_, copy in done}) == 2

    def open_jobs():
        return len(sys.modules["rxlucid.api.cluster.worker"]._open_jobs)

    assert set(cluster.client.run(open_jobs).values()) == {0}


def test_two_long_tasks_go_to_two_workers_and_need_not_wait_for_each_other(cluster):
    quick, slow = mapped(cluster.client, Nap(), [3, 0.01], in_order=False)
    assert (quick[0], slow[0]) == (0.01, 3) and quick[1] != slow[1]
    assert cluster.client.status == "running"


def test_only_a_window_of_parts_is_read_ahead(cluster):
    read = count()
    with workers_at(cluster.address) as workers:
        outcomes = workers.map(str, read)
        assert [next(outcomes) for _ in range(20)] == list(map(str, range(20)))
    assert next(read) <= 20 + 2 * client.TASKS_A_WORKER


@pytest.mark.parametrize("remote", [False, True])
def test_errors_and_warnings_come_as_from_one_process(cluster, remote):
    def parts(*texts):
        yield from texts
        raise InputError("is cut short")

    with workers_at(cluster.address if remote else None) as workers:
        outcomes = workers.map(fussy, parts("odd marigold", "bad marigold"))
        with pytest.warns(UserWarning, match="'odd marigold' is odd"):
            assert next(outcomes) == "odd marigold"
        with pytest.raises(
            InputError, match=r"^a.jsonl, line 7: 'bad marigold' is wrong. Mend it.$"
        ) as caught:
            next(outcomes)
        assert (caught.value.file, caught.value.line) == ("a.jsonl", 7)
        outcomes = workers.map(fussy, parts("fine"))
        assert next(outcomes) == "fine"
        with pytest.raises(InputError, match="is cut short"):
            next(outcomes)
        with pytest.raises(RuntimeError if remote else ValueError, match="Marigold"):
            list(workers.map(fussy, ["Marigold"]))
    assert "Registered to" in cluster.log and "marigold" not in cluster.log.lower()


def test_workers_without_a_sites_table_are_refused_until_they_have_it(cluster, tmp_path, monkeypatch):
    theirs = store.folder()
    monkeypatch.setenv("RXLUCID_KNOWLEDGE", str(tmp_path))
    table = store.save("pairs", "ours", "1", []).path
    with pytest.raises(InputError, match=r"the worker tcp://127.0.0.1:\d+ lacks the added table 'ours'"):
        mapped(cluster.address, str, [1])
    copy = Path(shutil.copy(table, theirs))
    try:
        with workers_at(cluster.address) as workers:
            assert list(workers.map(str, [1])) == ["1"]
            copy.unlink()
            with pytest.raises(InputError, match="during the run lacks the added table 'ours'"):
                list(workers.map(str, [1]))
    finally:
        copy.unlink(missing_ok=True)


def test_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(rxlucid, "__version__", "9.9")
    with pytest.raises(InputError, match=r"has rxlucid [\d.]+, not 9.9"):
        mapped(cluster.address, str, [1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"package": "other"}, "another build"),
        ({"tables": {"a": "2"}}, "another copy of the added table 'a'"),
        ({"tables": {"a": "1", "b": "1"}}, "'b' that this machine lacks"),
    ],
)
def test_any_difference_is_named(change, message):
    ours = Installation("1", "digest", {"a": "1"})
    assert ours.difference(ours) is None
    assert message in replace(ours, **change).difference(ours)[0]


def test_a_cluster_that_falls_apart(empty_cluster, tmp_path, monkeypatch):
    cluster = empty_cluster
    monkeypatch.setattr(client, "SECONDS_FOR_FIRST_WORKER", 0.2)
    monkeypatch.setattr(client, "SECONDS_WITHOUT_WORKERS", 0)
    monkeypatch.setattr(client, "SECONDS_TO_CONNECT", 1)
    with pytest.raises(InputError, match=r"has no workers\. Start one with: dask worker tcp"):
        mapped(cluster.address, str, [1])

    first = cluster.add_workers()
    (tmp_path / "rxlucid.py").write_text("raise ModuleNotFoundError('there is no rxlucid')")
    with workers_at(cluster.address) as workers:
        cluster.kill(first)
        with pytest.raises(InputError, match="has lost all its workers"):
            list(workers.map(str, [1]))
        latecomer = cluster.add_workers(PYTHONPATH=str(tmp_path))
        with pytest.raises(InputError, match="during the run cannot run this rxlucid"):
            list(workers.map(str, ["marigold"]))
    with pytest.raises(InputError, match=r"the worker \S+ cannot run this rxlucid \(there is no rxlucid\)"):
        mapped(cluster.address, str, [1])
    assert "Compute Failed" in cluster.log and "marigold" not in cluster.log

    cluster.kill(latecomer)
    cluster.add_workers()
    with workers_at(cluster.address) as workers, pytest.raises(InputError, match="was lost during the run"):
        for _ in workers.map(Nap(), [0.1] * 50):
            cluster.scheduler.kill()


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(client, "SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as closed:  # Ours, and not listening.
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        for address in (place, f"tls://{place}", f"http://{place}"):
            with pytest.raises(InputError, match=f"^the scheduler at {address} cannot be reached"):
                mapped(address, str, [1])
    with pytest.raises(InputError, match="the scheduler is ' '"):
        mapped(" ", str, [1])


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, client.__name__)
    with pytest.raises(InputError, match=r"pip install 'rxlucid\[cluster\]'"):
        mapped("unused", str, [1])


def test_which_addresses_keep_patients_private():
    assert all(map(client.is_private, ["tcp://127.0.0.1:1", "tcp://[::1]:1", "tls://node.invalid:1"]))
    assert not any(map(client.is_private, ["tcp://node.invalid:1", "tcp://192.0.2.1:1"]))
