"""Cut the text into its likeliest phrases, by dynamic programming over all stretches at once."""

import numpy as np

from heteromed_loaders.notes.mining.corpus import LONGEST, Array, Phrases, Uses

_MOST_SEEDS_SPLIT = 0.05
_LONGEST_STRETCH = 200


def segment(phrases: Phrases, uses: Uses, quality: Array, seeds: Array) -> Uses:
    counts = np.bincount(uses.phrase, minlength=len(phrases)) + 0.1
    share_of_length = counts / np.bincount(phrases.length, counts)[phrases.length]
    worth = np.log(share_of_length) + np.log(quality + 0.01)
    penalty = _length_penalty(phrases, worth, np.flatnonzero(seeds & (phrases.length > 1)))

    # No phrase holds a mark or a rare word, so the stretches between those are cut separately.
    edges = np.diff((phrases.at[0] >= 0).astype(np.int8), prepend=0, append=0)
    starts, ends = np.flatnonzero(edges == 1), np.flatnonzero(edges == -1)
    return _best_cuts(
        phrases, worth - penalty * (phrases.length - 1), starts, np.minimum(ends - starts, _LONGEST_STRETCH)
    )


def _length_penalty(phrases: Phrases, worth: Array, seeds: Array) -> float:
    """The largest cost for each further word under which nearly all seeds stay whole."""
    low, high = -20.0, 20.0
    if not len(seeds):
        return 0
    for _ in range(12):
        middle = (low + high) / 2
        cut = _best_cuts(
            phrases, worth - middle * (phrases.length - 1), phrases.example[seeds], phrases.length[seeds]
        )
        low, high = (
            (middle, high) if np.isin(seeds, cut.phrase).mean() >= 1 - _MOST_SEEDS_SPLIT else (low, middle)
        )
    return low


def _best_cuts(phrases: Phrases, worth: Array, starts: Array, lengths: Array) -> Uses:
    # Phrase -1, which is none, gets the last entry.
    worth = np.append(worth, -np.inf)
    # Each stretch has a slot for each of its word boundaries.
    slots = np.cumsum(lengths + 1) - lengths - 1
    best = np.zeros(int((lengths + 1).sum()))
    last_length = np.zeros(len(best), np.int8)
    for end in range(1, int(lengths.max(initial=0)) + 1):
        live = np.flatnonzero(lengths >= end)
        slot, start = slots[live] + end, starts[live] + end
        options = np.stack(
            [best[slot - n] + worth[phrases.at[n - 1, start - n]] for n in range(1, min(end, LONGEST) + 1)]
        )
        best[slot], last_length[slot] = options.max(axis=0), options.argmax(axis=0) + 1

    found_starts, found_phrases = [], []
    left = lengths.copy()
    while len(live := np.flatnonzero(left)):
        length = last_length[slots[live] + left[live]]
        left[live] -= length
        found_starts.append(starts[live] + left[live])
        found_phrases.append(phrases.at[length - 1, found_starts[-1]])
    return Uses(np.concatenate(found_starts), np.concatenate(found_phrases))
