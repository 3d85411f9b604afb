"""Fit, calibrate and store a next-visit model."""

import copy
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from heteromed.models.data import Floats, Ints
from heteromed.models.settings import Settings
from heteromed.models.visits import VisitData, Visits
from heteromed.training.adamw import AdamW
from heteromed.training.bags import on_host
from heteromed.training.code_vectors import CODE_VECTORS
from heteromed.training.stopping import Stopper, repeatable
from heteromed.training.visit_networks import NETWORKS, VisitNetwork
from heteromed_cypher.errors import InputError

log = logging.getLogger("heteromed")

_FEWEST_STEPS, _MOST_STEPS = 10, 500
_MOST_WATCHED = 30_000
_WINDOWS_AT_ONCE = 4096
# With fewer windows than this, the default is the mean of several networks, which also learn histories backwards.
_PLENTY, _MEMBERS, _BACKWARDS_WEIGHT = 150_000, 3, 0.7
_EPOCHS_WITHOUT_VALIDATION = 5


@dataclass(frozen=True)
class Forecaster:
    """probabilities = softmax(sharpness * mean logits + shift)"""

    networks: Sequence[VisitNetwork]
    sharpness: float
    shift: Floats

    def chances(self, visits: Visits, windows: Ints) -> Floats:
        return softmax(self.sharpness * _logits(self.networks, visits, windows) + self.shift, axis=1)

    def to_bytes(self) -> bytes:
        tensors = {
            f"{n}.{name}": it.cpu()
            for n, net in enumerate(self.networks)
            for name, it in net.state_dict().items()
        }
        return safetensors.torch.save(tensors | {"calibration": torch.tensor([self.sharpness, *self.shift])})

    @classmethod
    def from_bytes(cls, stored: bytes, tokens: int, settings: Settings) -> Forecaster:
        tensors = safetensors.torch.load(stored)
        sharpness, *shift = tensors.pop("calibration").tolist()
        states: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in sorted(tensors.items()):
            member, _, name = key.partition(".")
            states.setdefault(member, {})[name] = tensor
        networks = [
            NETWORKS[settings.preset](it["words"], tokens, len(shift), settings).eval()
            for it in states.values()
        ]
        for network, state in zip(networks, states.values(), strict=True):
            network.load_state_dict(state)
        return cls(networks, sharpness, np.array(shift))


def fit_next_visit(
    data: VisitData, settings: Settings, device: torch.device
) -> tuple[Forecaster, list[dict[str, float]]]:
    """`settings` must have the preset's defaults filled in. Also returns the first network's epochs."""
    assert settings.embedding and settings.dimensions
    train, balanced = data.train, settings.preset == "paper"
    watched = data.validation.windows[:: len(data.validation.windows) // _MOST_WATCHED + 1]
    log.info("Training on %s next visits, on %s.", f"{len(train.windows):,}", device)
    if not len(watched):
        log.warning(
            "No validation patient has two visits, so training cannot stop early and probabilities are rough."
        )
    with repeatable(settings.seed, device):
        words = CODE_VECTORS[settings.embedding](data, settings.dimensions)
        if settings.embedding != "scratch":
            words = (words - words.mean(dim=0)) / words.std().clamp_min(1e-6) * (1 if balanced else 0.3)
        random, is_scarce = (
            np.random.default_rng(settings.seed),
            not balanced and len(train.windows) < _PLENTY,
        )
        fits = []
        for _ in range(_MEMBERS if is_scarce else 1):
            network = NETWORKS[settings.preset](words, train.tokens.shape[1], train.class_count, settings)
            backwards = train.reversed() if is_scarce else None
            fits.append(_fit_one(network.to(device), data, backwards, watched, settings, random))
    networks = [network for network, _ in fits]
    # Balanced training forgets how common each class is.
    shift = np.log(np.bincount(train.targets, minlength=train.class_count) + 0.5) * balanced
    logits, targets = _logits(networks, data.validation, watched), data.validation.classes[watched + 1]

    def loss(sharpness: float) -> float:
        return (
            -log_softmax(sharpness * logits + shift, axis=1)[np.arange(len(targets)), targets].sum()
            + 10 * (sharpness - 1) ** 2
        )

    return Forecaster(networks, float(minimize_scalar(loss, bounds=(0.1, 3)).x), shift), fits[0][1]


def _fit_one(
    network: VisitNetwork,
    data: VisitData,
    backwards: Visits | None,
    watched: Ints,
    settings: Settings,
    random: np.random.Generator,
) -> tuple[VisitNetwork, list[dict[str, float]]]:
    assert settings.batch_size and settings.learning_rate and settings.epochs and settings.patience
    train, balanced = data.train, settings.preset == "paper"
    windows = train.windows
    if balanced and (full := train.depths[windows] >= network.history).any():
        windows = windows[full]
    steps = int(np.clip(math.ceil(len(windows) / settings.batch_size), _FEWEST_STEPS, _MOST_STEPS))
    weights = [it for it in network.parameters() if it.requires_grad]
    optimiser = AdamW(weights, settings.learning_rate, settings.weight_decay or 0)
    # The default publishes a running average of its weights over about one epoch.
    # Moving the copy packs an LSTM's weights into the one block that cuDNN wants.
    average, share = copy.deepcopy(network).to(network.words.device).eval(), 1 if balanced else 1 / steps
    stopper, history = Stopper[VisitNetwork](settings.patience, 0.0005), list[dict[str, float]]()
    for epoch in range(
        1, 1 + (settings.epochs if len(watched) else min(settings.epochs, _EPOCHS_WITHOUT_VALIDATION))
    ):
        total = torch.zeros((), device=network.words.device)
        for batch in _drawn(train, windows, (steps, settings.batch_size), balanced, random):
            loss = _training_loss(network, train, batch)
            total += loss.detach()
            if backwards is not None:
                # The same pairs of visits, seen from the other side.
                loss = loss + _BACKWARDS_WEIGHT * _training_loss(network, backwards, len(train) - 2 - batch)
            optimiser.step(
                [it.contiguous() for it in torch.autograd.grad(loss, weights, materialize_grads=True)]
            )
            with torch.no_grad():
                torch._foreach_lerp_(
                    list(average.parameters()),
                    list(network.parameters()),
                    share * (3 if epoch == 1 and not balanced else 1),
                )
        if not total.isfinite():
            raise InputError("Training diverged, and nothing was published. Lower --learning-rate.")
        history.append({"epoch": epoch, "loss": total.item() / steps})
        if len(watched):
            history[-1]["validation_loss"] = _loss(average, data.validation, watched, balanced)
        log.info(
            "Epoch %d: %s",
            epoch,
            ", ".join(f"{key.replace('_', ' ')} {it:.4f}" for key, it in list(history[-1].items())[1:]),
        )
        if stopper.is_done(-history[-1].get("validation_loss", -epoch), copy.deepcopy(average)):
            break
    return stopper.best.cpu(), history


def _training_loss(network: VisitNetwork, visits: Visits, windows: Ints) -> torch.Tensor:
    return network.loss(network(visits, windows), network.tensor(visits.classes[windows + 1]))


def _drawn(
    train: Visits, windows: Ints, shape: tuple[int, int], balanced: bool, random: np.random.Generator
) -> Ints:
    if balanced:
        odds = _balancing(train.classes[windows + 1])
        return random.choice(windows, shape, p=odds / odds.sum())
    return np.resize(random.permutation(windows), shape)


def _balancing(classes: Ints) -> Floats:
    return 1 / np.bincount(classes)[classes]


def _loss(network: VisitNetwork, visits: Visits, windows: Ints, balanced: bool) -> float:
    targets = visits.classes[windows + 1]
    losses = -log_softmax(_logits([network], visits, windows), axis=1)[np.arange(len(targets)), targets]
    return float(np.average(losses, weights=_balancing(targets) if balanced else None))


@torch.no_grad()
def _logits(networks: Sequence[VisitNetwork], visits: Visits, windows: Ints) -> Floats:
    parts = [
        on_host(
            torch.stack(
                [network(visits, windows[start : start + _WINDOWS_AT_ONCE]) for network in networks]
            ).mean(0)
        )
        for start in range(0, len(windows), _WINDOWS_AT_ONCE)
    ]
    return np.concatenate([np.zeros((0, visits.class_count)), *parts])
