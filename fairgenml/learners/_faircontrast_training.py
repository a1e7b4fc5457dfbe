"""Train FairContrast's encoder and head together, on rows that are paired across groups. It imports PyTorch.

Groups are codes from 0, and -1 where unknown. A stratum is the rows of one group and label. A batch holds n anchors and
then their n partners, in the same order. All chance comes from one numpy generator, never from PyTorch's.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize
from torch.optim.adam import adam

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._clusters import hold_out
from fairgenml.learners._faircontrast import Network, Ramps, Recipe

_VALIDATION_SHARE = 0.1  # of the rows, for early stopping, as in scikit-learn's MLPClassifier
_LEAST_VALIDATION_ROWS = 20  # on fewer, the epoch to stop at would be luck
_LEAST_ROWS = 30  # below this, a group's high rate is likely to be luck


@dataclass(frozen=True)
class Examples:
    """Training rows as a dense matrix, with each one's label and group."""

    dense: Array
    y: Array  # True for the positive class
    group: Array
    favoured: Array

    def take(self, chosen: Array) -> Examples:
        return Examples(self.dense[chosen], self.y[chosen], self.group[chosen], self.favoured[chosen])


def train(
    rows: Examples,
    privileged: int,
    recipe: Recipe,
    seed: int,
    device: Any = "cpu",
    check_deadline: Callable[[], None] = lambda: None,
) -> tuple[Network, list[float]]:
    """The network of the best epoch, and each epoch's mean loss."""
    generator, device = np.random.default_rng(seed), _usable(device)
    held = np.zeros(len(rows.y), bool)
    if recipe.patience and len(held) * _VALIDATION_SHARE >= _LEAST_VALIDATION_ROWS:
        held = hold_out(rows.y * (rows.group.max() + 2) + rows.group + 1, None, _VALIDATION_SHARE, generator)
    learning, validation = rows.take(~held), rows.take(held)
    ramps = Ramps.learn(learning.dense)

    def tensor(values: Array) -> Tensor:
        return torch.as_tensor(values.astype(np.float32, copy=False), device=device)

    inputs, labels = tensor(ramps.apply(learning.dense)), tensor(learning.y)
    held_inputs, held_labels = tensor(ramps.apply(validation.dense)), tensor(validation.y)
    held_weights = tensor(_training_weights(rows, privileged, recipe, generator)[held])
    net = _Perceptron([inputs.shape[1], *recipe.hidden_layer_sizes, 1], generator, device)
    curve, errors = [], []
    with _one_thread():
        for epoch in range(recipe.max_epochs):
            batches = _batches(learning, privileged, recipe, generator)
            # The mean of an epoch's weights is far steadier, in its gaps above all, than the last of them.
            average, total = torch.zeros_like(net.flat), inputs.new_zeros(())
            for batch in batches:
                check_deadline()
                chosen = torch.as_tensor(batch, device=device)
                loss = _loss(*net.forward(net.flat, inputs[chosen]), labels[chosen], recipe)
                net.descend(loss, recipe.learning_rate)
                average.add_(net.flat.detach(), alpha=1 / len(batches))
                total += loss.detach()
            curve.append(float(total) / len(batches))
            if not math.isfinite(curve[-1]):
                raise InputError("Training diverged. Lower learning_rate, or raise temperature.")
            if held.any():
                log_odds = net.forward(average, held_inputs)[1]
                errors.append(float(binary_cross_entropy_with_logits(log_odds, held_labels, held_weights)))
            stale = epoch - int(np.argmin(errors)) if errors else 0
            if stale == 0:
                best = average
            elif stale == recipe.patience:
                break
    layers = [(weights.cpu().numpy(), biases.cpu().numpy()) for weights, biases in net.layers(best)]
    return Network(ramps, layers), curve


class _Perceptron:
    """A multilayer perceptron in training.

    All weights are views of one tensor, so that an optimiser's step and an average are one operation each.
    """

    def __init__(self, widths: list[int], generator: np.random.Generator, device: torch.device) -> None:
        self._shapes = [shape for inputs, outputs in pairwise(widths) for shape in ((inputs, outputs), (outputs,))]
        reaches = np.repeat([1 / math.sqrt(max(inputs, 1)) for inputs in widths[:-1]], 2)
        drawn = [
            generator.uniform(-far, far, math.prod(shape)) for far, shape in zip(reaches, self._shapes, strict=True)
        ]
        self.flat = torch.tensor(np.concatenate(drawn), dtype=torch.float32, device=device, requires_grad=True)
        self._moments = [torch.zeros_like(self.flat) for _ in range(2)]
        self._steps = torch.tensor(0.0)

    def layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        parts = flat.split([math.prod(shape) for shape in self._shapes])
        shaped = [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return list(zip(shaped[::2], shaped[1::2], strict=True))

    def forward(self, flat: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The representations and the log-odds."""
        outputs = [inputs]
        for depth, (weights, biases) in enumerate(self.layers(flat)):
            outputs.append(torch.addmm(biases, outputs[-1].relu() if depth else inputs, weights))
        return outputs[-2], outputs[-1][:, 0]

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        """One step of Adam. The function spares each worker the seconds that the class takes to import its compiler."""
        gradients = list(torch.autograd.grad(loss, self.flat))
        usual: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
        state: tuple[Any, Any, Any, Any] = [self._moments[0]], [self._moments[1]], [], [self._steps]
        with torch.no_grad():
            adam([self.flat], gradients, *state, lr=learning_rate, amsgrad=False, maximize=False, **usual)


def _batches(rows: Examples, privileged: int, recipe: Recipe, generator: np.random.Generator) -> list[Array]:
    """One epoch. Each batch is its anchors and then their partners, which are drawn anew every epoch."""
    batches = np.array_split(generator.permutation(len(rows.y)), math.ceil(len(rows.y) / recipe.batch_size))
    if not recipe.pairs:
        return batches
    partner = draw_partners(rows.group, rows.favoured, privileged, generator)
    return [np.concatenate([anchors, partner[anchors]]) for anchors in batches]


def _training_weights(rows: Examples, privileged: int, recipe: Recipe, generator: np.random.Generator) -> Array:
    """The weight that training gives a row of each stratum. Validation must match it, or it would undo the pairing."""
    if not recipe.pairs:
        return np.ones(len(rows.y))
    stratum = _strata(rows.group, rows.favoured)
    sizes = np.bincount(stratum)
    drawn = np.bincount(stratum[draw_partners(rows.group, rows.favoured, privileged, generator)], minlength=len(sizes))
    return 1 - recipe.partner_share + recipe.partner_share * drawn[stratum] / sizes[stratum]


def most_favoured(group: Array, favoured: Array) -> int:
    """The group with the highest favourable rate, among those of 30 rows if there are any."""
    rows, hits = _count(group, favoured)
    large = rows >= min(_LEAST_ROWS, rows.max())
    return int(np.where(large, hits / np.maximum(rows, 1), -1).argmax())


def can_cross(group: Array, favoured: Array, privileged: int) -> bool:
    """Whether both the privileged group and some other have a row with the favourable label."""
    having = set(group[favoured].tolist()) - {-1}
    return privileged in having and len(having) > 1


def draw_partners(group: Array, favoured: Array, privileged: int, generator: np.random.Generator) -> Array:
    """A favoured privileged row gets a favoured row of another group; any other row, one of its own stratum.

    A row is its own partner only where it is alone in its stratum.
    """
    stratum = _strata(group, favoured)
    order, sizes = np.argsort(stratum, kind="stable"), np.bincount(stratum)
    first, place = (np.cumsum(sizes) - sizes)[stratum], np.argsort(order)
    onward = 1 + generator.integers(np.maximum(sizes[stratum] - 1, 1))
    partner = order[first + (place - first + onward) % sizes[stratum]]
    if can_cross(group, favoured, privileged):
        anchors = np.flatnonzero(favoured & (group == privileged))
        partner[anchors] = generator.choice(len(group), len(anchors), p=_chances(group, favoured, privileged))
    return partner


def _chances(group: Array, favoured: Array, privileged: int) -> Array:
    """A group is drawn by the favoured rows that it lacks to match the privileged rate; if none lacks any, by size."""
    rows, hits = _count(group, favoured)
    open_to = (hits > 0) & (np.arange(len(rows)) != privileged)
    lacking = np.maximum(rows * hits[privileged] / rows[privileged] - hits, 0) * open_to
    by_group = lacking if lacking.any() else hits * open_to
    chances = np.append(by_group / np.maximum(hits, 1), 0)[group] * favoured
    return chances / chances.sum()


def _count(group: Array, favoured: Array) -> tuple[Array, Array]:
    """Each known group's rows, and its favoured rows."""
    return np.bincount(group + 1, minlength=2)[1:], np.bincount(group + 1, favoured, minlength=2)[1:]


def _strata(group: Array, favoured: Array) -> Array:
    return 2 * (group + 1) + favoured


def _loss(representations: Tensor, log_odds: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
    entropy = binary_cross_entropy_with_logits(log_odds, labels, reduction="none")
    if not recipe.pairs:
        return entropy.mean()
    of_anchors, of_partners = entropy.view(2, -1).mean(1)
    contrast = (
        supervised_loss(representations, labels, recipe.temperature)
        if recipe.loss == "supervised"
        else self_supervised_loss(representations, recipe.temperature)
    )
    return recipe.weight * of_anchors.lerp(of_partners, recipe.partner_share) + contrast


def self_supervised_loss(representations: Tensor, temperature: float) -> Tensor:
    """InfoNCE: a row's one positive is its partner, and every other row of the batch is a negative."""
    unit = normalize(representations)
    return _contrast(unit, unit.roll(len(unit) // 2, 0), temperature)


def supervised_loss(representations: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Khosla et al.'s loss: a row's positives are all other rows of its label, 0 or 1. Its partner is always one."""
    unit = normalize(representations)
    classes = torch.stack([1 - labels, labels], 1)
    others = classes @ (classes.T @ unit) - unit
    return _contrast(unit, others / (classes @ classes.sum(0) - 1)[:, None], temperature)


def _contrast(unit: Tensor, mean_positive: Tensor, temperature: float) -> Tensor:
    """The mean over rows i and their positives p of -log(exp(cos(i, p) / t) / sum of exp(cos(i, k) / t), k ≠ i)."""
    scaled = unit / temperature
    itself = torch.diag(unit.new_full((len(unit),), -torch.inf))
    return (torch.addmm(itself, scaled, unit.T).logsumexp(1) - (scaled * mean_positive).sum(1)).mean()


def _usable(device: Any) -> torch.device:
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f'PyTorch cannot use device={device!r} ({str(error).splitlines()[0]}). Name one that it has, or "cpu".'
        ) from error


@contextmanager
def _one_thread() -> Iterator[None]:
    """Batches this small gain nothing from threads, and one thread makes a seed give one result."""
    theirs = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(theirs)
