"""The skip-gram step beside other embedding tools: pairs a second, and time to equal quality.

Quality is how often a validation stay's symptom is nearer to the stay's own diagnosis than to another stay's,
by dot product or cosine, whichever suits the tool better. All tools make 128 dimensions.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import Row, Side, apart, command, timed
from heteromed.models.data import TrainingData, drawn_walks, row_numbers
from heteromed.models.settings import Settings
from heteromed.training.loop import with_defaults
from heteromed.training.paper import PaperTrainer
from heteromed.training.skipgram import skipgram_step

PAIRS = 1_000_000
_GENSIM_PAIRS = 3_000_000
_PYG_SECONDS = 15
_MOST_SECONDS = 20


def quality(data: TrainingData, vectors: np.ndarray, targets: np.ndarray | None = None) -> float:
    random = np.random.default_rng(0)
    symptom, own = drawn_walks(data.validation, data.vocabulary, ["symp-diag"])["symp-diag"].T
    other = random.permutation(own)
    targets = vectors if targets is None else targets
    shares = []
    for scaled in (targets, targets / np.linalg.norm(targets, axis=1, keepdims=True).clip(1e-9)):
        margins = (vectors[symptom] * (scaled[own] - scaled[other])).sum(axis=1)
        shares.append(float((np.sign(margins).mean() + 1) / 2))
    return max(shares)


def _trainer(data: TrainingData, device: str) -> PaperTrainer:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    return PaperTrainer(data, with_defaults(Settings(preset="paper"), data), torch.device(device))


def _steps(trainer: PaperTrainer, pairs: int) -> Side:
    """Sampling is included."""
    with timed() as side:
        for rows in trainer.unsupervised_batches(pairs // trainer.batch_size):
            skipgram_step(trainer.rows, rows, trainer.batch_size)
        trainer.rows.table[0, 0].item()
    return side


def ours(data: TrainingData, device: str = "cpu") -> Side:
    trainer = _trainer(data, device)
    _steps(trainer, PAIRS // 10)
    return Side(_steps(trainer, 5 * PAIRS).seconds / 5)


def ours_until(data: TrainingData, wanted: float) -> Side:
    trainer, side = _trainer(data, "cpu"), Side(work=0.0)
    while side.work < wanted and side.seconds < _MOST_SECONDS:
        side.seconds += _steps(trainer, PAIRS // 10).seconds
        side.work = quality(data, trainer.ranker().vectors)
    return side


def gensim(data: TrainingData, python: Path) -> Side:
    """The same pairs, each a sentence of two words, which gensim trains in both directions."""
    trainer = _trainer(data, "cpu")
    batches = torch.stack(trainer.unsupervised_batches(_GENSIM_PAIRS // 2 // trainer.batch_size))
    pairs = batches[:, : 2 * trainer.batch_size].unflatten(1, (2, -1)).mT.flatten(0, 1).numpy()
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/pairs.txt", np.random.default_rng(0).permutation(pairs), "%d")
        side = command(python, "-P", Path(__file__).with_name("peer_gensim.py"), folder, len(data.vocabulary))
        vectors, targets = np.load(f"{folder}/vectors.npy")
    best = max(quality(data, vectors), quality(data, vectors, targets))
    return Side(float(side.work), side.megabytes, best)


def pyg(data: TrainingData, device: str = "cpu") -> Side:
    """Seconds for a million pairs, from a run of a few seconds."""
    # PyG decorates a few unrelated functions with this, which our torch no longer has.
    torch.jit.script = getattr(torch.jit, "script", lambda function: function)
    from torch_geometric.nn import MetaPath2Vec

    links = torch.tensor(np.stack([row_numbers(data.train.links), data.train.links.indices]))
    edges = {("stay", "has", "concept"): links, ("concept", "in", "stay"): links.flip(0)}
    model = MetaPath2Vec(
        edges, 128, list(edges), walk_length=1, context_size=2, num_negative_samples=100, sparse=True
    )
    optimiser = torch.optim.SparseAdam(list(model.to(device).parameters()))
    loader, seconds, pairs = model.loader(batch_size=500, shuffle=True), 0.0, 0
    while seconds < _PYG_SECONDS:
        with timed() as side:
            positive, negative = next(iter(loader))
            optimiser.zero_grad()
            loss = model.loss(positive.to(device), negative.to(device))
            loss.backward()
            optimiser.step()
            loss.item()
        seconds, pairs = seconds + side.seconds, pairs + len(positive)
    return Side(seconds / pairs * PAIRS)


def gds(data: TrainingData, home: Path, call: str) -> Side:
    import heteromed
    from benchmarks.queries import project_training_links
    from heteromed.sampling.gds import GdsClient

    client = GdsClient(heteromed.connect(home).graph)
    projection = project_training_links(client, "UNDIRECTED")
    with timed() as side:
        client.read(f"CALL {call} YIELD nodeCount RETURN 1")
    streamed = (
        "CALL gds.graph.nodeProperty.stream('bench', 'v', ['Concept']) YIELD nodeId, propertyValue RETURN *"
    )
    vectors = dict(client.read(streamed).values)
    projection.drop()
    side.work = quality(data, np.array([vectors[node] for node in data.vocabulary.nodes]))
    return side


_GDS_SETTINGS = "mutateProperty: 'v', embeddingDimension: 128, concurrency: 2"
_GDS_CALLS = {
    "GDS node2vec": f"gds.node2vec.mutate('bench', {{{_GDS_SETTINGS}, walksPerNode: 2, walkLength: 20, windowSize: 3}})",
    "GDS FastRP": f"gds.fastRP.mutate('bench', {{{_GDS_SETTINGS}}})",
}


def unsupervised(bench) -> Iterator[Row]:
    import heteromed
    from heteromed.sampling.training_data import pull_training_data

    with heteromed.connect(bench.hospital()) as hm:
        data = pull_training_data(hm.graph, Settings())
    stage, our_rate = "a million pairs, 100 negatives", apart(ours, data)
    by_gensim = gensim(data, bench.pyhealth_python)
    gensim_rate = Side(by_gensim.seconds * PAIRS / _GENSIM_PAIRS, by_gensim.megabytes)
    yield Row(stage, our_rate, "gensim", gensim_rate, "5x", "pairs of the same path types")
    yield Row(stage, our_rate, "PyG `MetaPath2Vec`", apart(pyg, data), "100x", "batches of 500 links")


def equal_quality(data: TrainingData, home: Path, gensim_python: Path) -> Iterator[Row]:
    """For real records. On the simulated ones, whose stays have many unrelated codes, every tool is near chance."""
    peers = {"gensim": gensim(data, gensim_python)}
    peers |= {name: apart(gds, data, home, call) for name, call in _GDS_CALLS.items()}
    for name, peer in peers.items():
        side = apart(ours_until, data, peer.work)
        check = f"quality {side.work:.3f} against {peer.work:.3f}"
        yield Row("time to equal quality", side, name, peer, check=check)
