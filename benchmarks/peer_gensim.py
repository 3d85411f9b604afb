"""gensim trains on a folder's pairs.txt. Runs in PyHealth's environment, as it has no build for our Python."""

import os
import sys
import time
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    corpus = str(folder / "pairs.txt")
    model = Word2Vec(
        vector_size=128, sg=1, negative=100, window=1, sample=0, min_count=1, workers=os.cpu_count()
    )
    model.build_vocab(corpus_file=corpus)
    started = time.perf_counter()
    model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=1)
    print(time.perf_counter() - started)
    rows = [model.wv.key_to_index.get(str(row), 0) for row in range(int(sys.argv[2]))]
    np.save(folder / "vectors.npy", [model.wv.vectors[rows], model.syn1neg[rows]])
