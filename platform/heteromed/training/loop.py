"""Epochs until validation stays stop gaining, then calibration."""

import logging
import re
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch

from heteromed.models.calibration import calibrated
from heteromed.models.data import Stays, TrainingData
from heteromed.models.metrics import average_precision, hits_of
from heteromed.models.ranker import Fitted, Ranker, in_parts
from heteromed.models.settings import DIAGNOSIS_SETTINGS, NEXT_VISIT_DEFAULTS, Settings
from heteromed.training.bags import on_device, on_host
from heteromed.training.default import DefaultTrainer
from heteromed.training.paper import PaperTrainer
from heteromed.training.stopping import Stopper, repeatable
from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import DIAGNOSIS_TASK

log = logging.getLogger("heteromed")

_MOST_WATCHED_STAYS = 6000
_EPOCHS_WITHOUT_VALIDATION = 10


class Trainer(Protocol):
    # Whether scores are log shares, whose likelihood is a steadier guide than MAP.
    scores_are_log_shares: bool
    least_gain: float

    def __init__(self, data: TrainingData, settings: Settings, device: torch.device) -> None: ...

    @staticmethod
    def defaults(stays: int) -> dict[str, float]: ...

    def epoch(self) -> torch.Tensor: ...

    def ranker(self) -> Ranker: ...


TRAINERS: dict[str, type[Trainer]] = {"default": DefaultTrainer, "paper": PaperTrainer}


@dataclass(frozen=True)
class _Check:
    validation_map: float
    validation_loss: float


def usable_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise InputError(f"Unknown device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"This machine has no {name} device that torch can use. Train with --device cpu.")
    return device


def refuse_unused(settings: Settings) -> None:
    """A setting that the preset would ignore is a mistake."""
    if settings.task == DIAGNOSIS_TASK:
        own = {*TRAINERS[settings.preset].defaults(1), *DIAGNOSIS_SETTINGS}
    else:
        own = set(NEXT_VISIT_DEFAULTS[settings.preset])
    for name, default in asdict(Settings()).items():
        if name not in {*own, "task", "preset", "where", "seed"} and getattr(settings, name) != default:
            raise InputError(
                f"Preset {settings.preset} has no --{name.replace('_', '-')} for the task {settings.task}. Leave it out."
            )


def with_defaults(settings: Settings, data: TrainingData) -> Settings:
    defaults: dict[str, Any] = TRAINERS[settings.preset].defaults(len(data.train))
    if not len(data.validation):
        defaults["epochs"] = _EPOCHS_WITHOUT_VALIDATION
    given = {name: value for name, value in asdict(settings).items() if value is not None}
    return replace(Settings(**defaults | given), metapaths=tuple(data.walks))


def fit(
    data: TrainingData,
    settings: Settings,
    device: torch.device,
    enough: Callable[[Ranker], bool] = lambda ranker: False,
    variant: type[Trainer] | None = None,
) -> Fitted:
    """`enough` sees each epoch's ranker, and may end training early. A `variant` stands in for the preset's trainer."""
    settings = with_defaults(settings, data)
    assert settings.epochs and settings.patience
    watched = data.validation[:: len(data.validation) // _MOST_WATCHED_STAYS + 1]
    log.info(
        "Training on %s stays and %s diagnoses, on %s.",
        f"{len(data.train):,}",
        f"{len(data.diagnosis_counts):,}",
        device,
    )
    if not len(watched):
        log.warning(
            "No validation stay has a diagnosis, so training cannot stop early and probabilities are rough."
        )

    history: list[dict[str, float]] = []
    started = time.perf_counter()
    with repeatable(settings.seed, device):
        trainer = (variant or TRAINERS[settings.preset])(data, settings, device)
        stopper = Stopper[tuple[Ranker, _Check | None]](settings.patience, trainer.least_gain)
        for epoch in range(1, settings.epochs + 1):
            loss = trainer.epoch().item()
            ranker = trainer.ranker()
            if not (np.isfinite(loss) and np.isfinite(ranker.vectors).all()):
                raise InputError("Training diverged, and nothing was published. Lower --learning-rate.")
            check = _check(ranker, watched, device) if len(watched) else None
            history.append({"epoch": epoch, "loss": loss, **(asdict(check) if check else {})})
            shown = f", validation MAP@10 {check.validation_map:.4f}" if check else ""
            log.info("Epoch %d: loss %.3f%s (%.0f s)", epoch, loss, shown, time.perf_counter() - started)
            merit = float(epoch)
            if check:
                merit = -check.validation_loss if trainer.scores_are_log_shares else check.validation_map
            if stopper.is_done(merit, (ranker, check)) or enough(ranker):
                break
    best, best_check = stopper.best
    best = calibrated(best, watched, codes_in_a_stay=float(data.train.codes.mean()))
    return Fitted(best, settings, best_check.validation_map if best_check else None, history)


def _check(ranker: Ranker, stays: Stays, device: torch.device) -> _Check:
    """Scores stay on the device: on a GPU's host they would take as long as the epoch."""
    first = ranker.vocabulary.first_diagnosis
    truth = stays.links[:, first:]
    vectors, diagnoses, biases = (
        on_device(it, device)
        for it in (ranker.stay_vectors(stays.links), ranker.diagnosis_vectors, ranker.biases)
    )
    leaders, loss = [], 0.0
    for rows in in_parts(len(stays), len(biases)):
        scores = torch.addmm(biases, vectors[rows], diagnoses.T)
        leaders.append(on_host(scores.topk(min(10, len(biases))).indices))
        stay, code = truth[rows].nonzero()
        log_shares = scores.log_softmax(dim=1)[on_device(stay, device), on_device(code, device)]
        loss -= float((on_host(log_shares) / stays.codes[rows][stay]).sum())
    precision = average_precision(hits_of(stays, np.concatenate(leaders) + first), stays.codes, 10)
    return _Check(float(precision.mean()), loss / len(stays))
