"""Readers, writers and runaway queries do not harm each other."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import neo4j
import pytest

import heteromed
from helpers import EVENT_HEADER, clinic_rows, load_rows, records_snapshot, wipe, write_csv
from heteromed import QueryError, ServerError
from heteromed_cypher.catalogue import query_named
from heteromed_cypher.writing import sole_writer

RANK = query_named("rank").text
ENDLESS = "MATCH (a), (b), (c), (d), (e), (f) WHERE a.id < f.id RETURN count(b.id + c.id + d.id + e.id)"


def ranking(hm, stay):
    return tuple(hm.graph.read(RANK, stay=stay, top=10).values)


@pytest.mark.soak
def test_sixteen_readers_never_fail_or_mix_models_during_a_load_and_a_publication(trained, tmp_path):
    stays, done = [f"s{number}-0" for number in range(16)], threading.Event()
    old = [ranking(trained, stay) for stay in stays]

    def read(stay):
        seen = {ranking(trained, stay)}
        while not done.wait(0.1):
            seen.add(ranking(trained, stay))
        return seen | {ranking(trained, stay)}

    with ThreadPoolExecutor(len(stays)) as pool, heteromed.connect(trained.home.folder) as writer:
        readers = [pool.submit(read, stay) for stay in stays]
        try:
            load_rows(writer, tmp_path, clinic_rows(120), dataset="clinic")
            writer.train(epochs=2, dimensions=16)
        finally:
            done.set()
    for stay, first, reader in zip(stays, old, readers, strict=True):
        assert len(reader.result()) == 2
        assert reader.result() == {first, ranking(trained, stay)}


def test_a_model_can_be_found_before_the_pointer_moves_but_is_listed_only_after(trained, monkeypatch):
    def stop_short(transaction, name, task):
        assert trained.graph.read("RETURN EXISTS { (:Model {name: 'new'}) }").scalar()
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr("heteromed.publishing.catalogue._point_at", stop_short)
        trained.train(name="new", epochs=1, metapaths="none", dimensions=8)
    assert set(trained.models()["name"]) == set(trained.query("models")["name"]) == {"old", "next"}
    trained.train(name="new", epochs=1, metapaths="none", dimensions=8)
    assert trained.models().set_index("name")["active"].to_dict() == {"old": False, "next": True, "new": True}


def test_two_writers_of_the_same_stays_give_what_one_would(hm, tmp_path):
    def load(path):
        with heteromed.connect(hm.home.folder) as own:
            own.load("events", path, dataset="clinic")

    paths = [write_csv(tmp_path / f"{size}.csv", EVENT_HEADER, clinic_rows(size)) for size in (30, 60)]
    load(paths[1])
    alone = records_snapshot(hm)
    wipe(hm)
    with ThreadPoolExecutor() as pool:
        list(pool.map(load, paths))
    assert records_snapshot(hm) == alone


def test_a_writer_that_has_lost_its_lock_writes_no_more(hm):
    with sole_writer(hm.graph, "heteromed train"):
        holders = hm.graph.read(
            "SHOW TRANSACTIONS YIELD transactionId, metaData WHERE metaData.heteromed_writer IS NOT NULL"
        )
        hm.graph.write("TERMINATE TRANSACTIONS $ids", ids=holders.column("transactionId"))
        with pytest.raises(ServerError, match="Run the command again"):
            hm.graph.write("CREATE (:Stay)")
        with pytest.raises(ServerError, match="Run the command again"):
            hm.graph.transact(lambda transaction: transaction.run("CREATE (:Stay)"))
    assert not hm.graph.read("RETURN EXISTS { (:Stay) }").scalar()


def test_an_endless_query_is_stopped_while_others_are_answered(trained):
    expected, answers = ranking(trained, "s0-0"), []

    def run_away():
        # The server's own limit is an hour.
        with trained.graph.session() as session:
            session.run(neo4j.Query(ENDLESS, timeout=1)).consume()

    with ThreadPoolExecutor() as pool:
        runaway = pool.submit(run_away)
        while not runaway.done():
            answers.append(ranking(trained, "s0-0"))
    assert set(answers) == {expected}
    with pytest.raises(QueryError, match="ran too long"):
        runaway.result()


def test_ctrl_c_ends_an_endless_query_here_and_on_the_server(trained):
    def is_running():
        queries = trained.graph.read("SHOW TRANSACTIONS YIELD currentQuery").column("currentQuery")
        return ENDLESS in queries

    def interrupt():
        while not is_running():
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    expected, usual = ranking(trained, "s0-0"), signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            trained.query(ENDLESS)
    finally:
        signal.signal(signal.SIGINT, usual)
    deadline = time.monotonic() + 30
    while is_running():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert ranking(trained, "s0-0") == expected
