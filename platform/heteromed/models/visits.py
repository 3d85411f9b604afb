"""Patients' histories as arrays. A window is named by its last visit; its target is the class of the visit after."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from heteromed.models.data import Floats, Ints

_DECAYS = (0.0, 0.5, 0.8, 1.0)


@dataclass(frozen=True)
class Visits:
    """Visits in order of patient and time. Each has a class."""

    patients: Ints
    nodes: Ints
    # Since any fixed day, or NaN.
    days: Floats
    classes: Ints
    # Visits by classes: those of all its diagnoses.
    all_classes: csr_array
    # Its diagnoses in the order of their priority, as rows of the code vectors.
    words: csr_array
    # Its other events and its diagnoses' groups; and those of the primary diagnosis alone.
    tokens: csr_array
    leads: csr_array
    backwards: bool = False

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def class_count(self) -> int:
        return self.all_classes.shape[1]

    @cached_property
    def depths(self) -> Ints:
        """How many visits each patient has had, counting this one."""
        return np.arange(len(self)) - np.searchsorted(self.patients, self.patients) + 1

    @cached_property
    def windows(self) -> Ints:
        return np.flatnonzero(self.patients[1:] == self.patients[:-1])

    @property
    def lasts(self) -> Ints:
        return np.setdiff1d(np.arange(len(self)), self.windows)

    @property
    def targets(self) -> Ints:
        return self.classes[self.windows + 1]

    def reversed(self) -> Visits:
        """With time running backwards, so that each window's target is the visit before it."""
        order = np.arange(len(self))[::-1]
        columns = {
            name: getattr(self, name)[order]
            for name in ("nodes", "classes", "all_classes", "words", "tokens", "leads")
        }
        return Visits(patients=-self.patients[order], days=-self.days[order], backwards=True, **columns)

    def transitions(self) -> Ints:
        size = self.class_count
        return np.bincount(self.classes[self.windows] * size + self.targets, minlength=size * size).reshape(
            size, size
        )

    def histories(self, windows: Ints, longest: int) -> tuple[Ints, Ints]:
        """For each pair of a window and one of its visits: the window's place, and how many visits back it lies."""
        lengths = np.minimum(self.depths[windows], longest)
        owners = np.repeat(np.arange(len(windows)), lengths)
        return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]

    def features(self, windows: Ints, longest: int = 200) -> csr_array:
        """For simple models: the history's classes under several rates of forgetting, its codes, and the last gap."""
        owners, back = self.histories(windows, longest)

        def decayed(rate: float) -> csr_array:
            return csr_array((rate**back, (owners, windows[owners] - back)), (len(windows), len(self)))

        primary = csr_array(
            (np.ones(len(self)), (np.arange(len(self)), self.classes)), self.all_classes.shape
        )
        parts = [decayed(rate) @ it for rate in _DECAYS for it in (primary, self.all_classes)]
        parts += [decayed(0.5) @ it for it in (self.words, self.tokens, self.leads)]
        gaps = np.where(self.depths[windows] > 1, self.days[windows] - self.days[windows - 1], np.nan)
        parts.append(csr_array(np.column_stack([self.depths[windows], np.nan_to_num(gaps).clip(0) / 30])))
        table = hstack(parts, "csr", np.float32)
        table.eliminate_zeros()
        return table.log1p()


@dataclass(frozen=True)
class VisitData:
    train: Visits
    validation: Visits
    # The ICD categories above each word.
    lineages: list[list[str]]
