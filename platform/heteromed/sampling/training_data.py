"""All that the trainer sees: training stays, their vocabulary and walks, and validation stays."""

import logging
from dataclasses import replace

import numpy as np

from heteromed import metapaths
from heteromed.cohort import refuse_unknown_properties
from heteromed.models.data import Ints, TrainingData, walk_steps
from heteromed.models.settings import CODES, Settings
from heteromed.sampling.gds import GdsClient
from heteromed.sampling.links import PulledLinks, Read, pull_links, pull_stays, pull_vocabulary
from heteromed.sampling.targets import Targets
from heteromed.sampling.walks import pull_walks, steps_of
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.schema import DIAGNOSIS, TRAIN, VALIDATION, Metapath

log = logging.getLogger("heteromed")


def pull_training_data(graph: Graph, settings: Settings) -> TrainingData:
    """This builds missing and stale metapaths, so the caller must be the sole writer."""
    gds = GdsClient(graph)
    data, targets = pull_stays_only(graph, gds.read, settings)
    builds = _current_builds(graph, settings)

    def walk(metapath: Metapath) -> tuple[str, Ints]:
        nodes = pull_walks(gds.read, metapath, builds[metapath], walk_steps(len(data.train)), settings.seed)
        return metapath.name, steps_of(targets.of(nodes), metapath, data.vocabulary)

    return replace(data, walks={name: pairs for name, pairs in in_parallel(walk, builds) if len(pairs)})


def pull_stays_only(graph: Graph, read: Read, settings: Settings) -> tuple[TrainingData, Targets]:
    """Training and validation stays, without walks. This only reads."""
    _, nodes = pull_stays(read, TRAIN, settings.where)
    if not nodes:
        raise why_no_stays(graph, settings)
    targets = Targets.pulled(read, settings)
    as_coded = pull_links(
        read, nodes, [*settings.inputs, *settings.treatments, DIAGNOSIS.name], settings.within
    )
    pulled = targets.aimed(as_coded)
    _report_gaps(as_coded, pulled, targets)
    coded = pulled.codes > 0
    vocabulary = pull_vocabulary(read, np.concatenate([pulled.concepts[coded].nodes, pulled.diagnoses.nodes]))
    if not vocabulary.of_kinds(settings.inputs).any():
        by_then = "" if settings.within is None else f" known by hour {settings.within:g}"
        raise NotFoundError(
            f"No training stay has a finding{by_then} to rank from (inputs: {', '.join(settings.inputs) or 'none'}). "
            "Load findings, or change --inputs or --within. Visit histories alone can train --task next-visit."
        )
    _, nodes = pull_stays(read, VALIDATION, settings.where)
    held_out = pull_links(read, nodes, [*settings.inputs, DIAGNOSIS.name], settings.within)
    validation = targets.aimed(held_out).as_stays(vocabulary)
    train, caveats = pulled.as_stays(vocabulary)[coded], targets.caveats(as_coded.diagnoses.nodes)
    return TrainingData(vocabulary, train, validation[validation.codes > 0], {}, caveats), targets


def _report_gaps(as_coded: PulledLinks, aimed: PulledLinks, targets: Targets) -> None:
    settings, stays = targets.settings, len(aimed.codes)
    if not as_coded.codes.any():
        raise NotFoundError(
            f"None of the {stays:,} training stays has a diagnosis, so there is nothing to learn. "
            "Load events of kind diag first."
        )
    if not aimed.codes.any():
        raise NotFoundError(
            "No training stay has a diagnosis that fits this --target. Groups need ICD-9 or ICD-10 codes, "
            "and `primary` needs priorities."
        )
    if lost := int((targets.of(as_coded.diagnoses.nodes) < 0).sum()):
        why = [f"are in no group of {settings.target}"] * (settings.target != CODES)
        why += ["are symptom codes"] * (not settings.symptom_codes)
        log.warning("%s diagnoses of training stays %s, and were left out.", f"{lost:,}", " or ".join(why))
    if uncoded := int((aimed.codes == 0).sum()):
        log.info("%s training stays have no diagnosis to learn, and are not trained on.", f"{uncoded:,}")
    aimed.warn_of_untimed("training")


def why_no_stays(graph: Graph, settings: Settings) -> Exception:
    refuse_unknown_properties(graph, settings.where)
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
