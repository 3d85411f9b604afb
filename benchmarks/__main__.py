"""Each stage beside its peer, in one run: python -m benchmarks [STAGE...]"""

import logging
import os
import tempfile
from pathlib import Path

import click

from benchmarks import (
    loading,
    next_visit,
    nhamcs,
    operations,
    pipeline,
    queries,
    samples,
    sources,
    state,
    text,
    unsupervised,
)
from benchmarks.bench import Bench
from benchmarks.measure import HEADER, print_line
from heteromed.server.home import Home
from heteromed.simulation.clinic import PAPER_SCALE

_USUAL = (
    pipeline.pipeline, queries.pulling, queries.answering, queries.predicting, unsupervised.unsupervised,
    pipeline.small_things, loading.links_and_metapaths, loading.mimic_files, nhamcs.time_to_quality, text.text,
    queries.catalogue, next_visit.next_visit, next_visit.code_vectors,
)  # fmt: skip
_ON_REQUEST = (pipeline.full_size_mimic, nhamcs.least_stays, text.chapters, text.many_notes, *sources.STAGES)
_ON_REQUEST += (operations.readers, operations.backups, *samples.STAGES, state.state)
_STAGES = {stage.__name__: stage for stage in _USUAL + _ON_REQUEST}
_FOLDER = click.Path(path_type=Path, resolve_path=True)


@click.command()
@click.argument("stages", nargs=-1, type=click.Choice(list(_STAGES)))
@click.option("--stays", default=PAPER_SCALE, show_default=True, help="The simulated hospital's size.")
@click.option(
    "--work", type=_FOLDER, default=Path(tempfile.gettempdir()) / "heteromed-bench", help="Inputs and homes."
)
@click.option("--data", type=_FOLDER, envvar="HETEROMED_DATA", required=True, help="The public data sets.")
@click.option("--pyhealth-python", type=click.Path(path_type=Path), default=".venv-pyhealth/bin/python")
def main(stages: tuple[str, ...], **options) -> None:
    # Stages erase their databases, so they must never find a server of the user's own.
    os.environ.pop("NEO4J_URI", None)
    logging.disable()
    bench = Bench(**options)
    bench.work.mkdir(parents=True, exist_ok=True)
    print_line(HEADER)
    print_line(["---"] * len(HEADER))
    try:
        for stage in [_STAGES[name] for name in stages] or _USUAL:
            for row in stage(bench):
                print_line(row.cells())
    finally:
        Home(bench.home).stop()


if __name__ == "__main__":
    main()
