"""All that the trainer sees: training stays, their vocabulary and walks, and validation stays."""

import logging

import numpy as np

from heteromed import metapaths
from heteromed.cohort import cohort_tests
from heteromed.models.data import Stays, TrainingData, Vocabulary
from heteromed.models.settings import Settings
from heteromed.sampling.gds import GdsClient
from heteromed.sampling.links import pull_links, pull_stays, pull_vocabulary
from heteromed.sampling.walks import pull_walks
from heteromed_cypher.errors import InputError, NotFoundError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.schema import DIAGNOSIS, TRAIN, VALIDATION, Metapath
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

_WALK_STEPS_FOR_A_STAY = 5
_FEWEST_WALK_STEPS, _MOST_WALK_STEPS = 20_000, 500_000


def pull_training_data(graph: Graph, settings: Settings) -> TrainingData:
    """This builds missing and stale metapaths, so the caller must be the sole writer."""
    gds = GdsClient(graph)
    vocabulary, train = _training_stays(graph, gds, settings)
    _, nodes = pull_stays(gds.read, VALIDATION, settings.where)
    validation = pull_links(gds.read, nodes, [*settings.inputs, DIAGNOSIS.name], settings.within).as_stays(
        vocabulary
    )
    steps = int(np.clip(_WALK_STEPS_FOR_A_STAY * len(train), _FEWEST_WALK_STEPS, _MOST_WALK_STEPS))
    builds = _current_builds(graph, settings)

    def walk(metapath: Metapath) -> tuple[str, np.ndarray]:
        return metapath.name, pull_walks(
            gds.read, metapath, builds[metapath], vocabulary, steps, settings.seed
        )

    walks = {name: pairs for name, pairs in in_parallel(walk, builds) if len(pairs)}
    return TrainingData(vocabulary, train, validation[validation.codes > 0], walks)


def _training_stays(graph: Graph, gds: GdsClient, settings: Settings) -> tuple[Vocabulary, Stays]:
    _, nodes = pull_stays(gds.read, TRAIN, settings.where)
    if not nodes:
        raise _why_no_stays(graph, settings)
    pulled = pull_links(
        gds.read, nodes, [*settings.inputs, *settings.treatments, DIAGNOSIS.name], settings.within
    )
    coded = pulled.codes > 0
    if not coded.any():
        raise NotFoundError(
            f"None of the {len(nodes):,} training stays has a diagnosis, so there is nothing to learn. "
            "Load events of kind diag first."
        )
    if not coded.all():
        log.info("%s training stays have no diagnosis and are not trained on.", f"{(~coded).sum():,}")
    pulled.warn_of_untimed("training")
    vocabulary = pull_vocabulary(gds.read, pulled.concepts.nodes[np.repeat(coded, pulled.concepts.lengths)])
    if not vocabulary.of_kinds(settings.inputs).any():
        by_then = "" if settings.within is None else f" known by hour {settings.within:g}"
        raise NotFoundError(
            f"No training stay has a finding{by_then} to rank from (inputs: {', '.join(settings.inputs) or 'none'}). "
            "Load findings, or change --inputs or --within."
        )
    return vocabulary, pulled.as_stays(vocabulary)[coded]


def _why_no_stays(graph: Graph, settings: Settings) -> Exception:
    properties = graph.read(statement("training/stay_properties")).column("key")
    for test in cohort_tests(settings.where):
        if (name := test["property"]) not in properties:
            return InputError(f"No stay has the property {name!r}. {choices_hint(name, properties)}")
    if settings.where:
        return NotFoundError(f"No training stay meets {' and '.join(settings.where)!r}. Widen --where.")
    return NotFoundError(
        "No stay is in the training split. Load more patients, without --split or with --split fit."
    )


def _current_builds(graph: Graph, settings: Settings) -> dict[Metapath, int]:
    kinds = {*settings.inputs, *settings.treatments, DIAGNOSIS.name}
    wanted = []
    for metapath in metapaths.chosen(graph, settings.metapaths):
        if {metapath.source.name, metapath.target.name} <= kinds:
            wanted.append(metapath)
        else:
            log.info("Skipped %s: the model does not use both of its kinds.", metapath.name)
    metapaths.build(graph, wanted)
    built = metapaths.built(graph)
    return {it: built[it.name]["build"] for it in wanted if built.get(it.name, {}).get("pairs")}
