"""The two contrastive losses. A batch holds n anchors and then their n partners, in the same order."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional


def self_supervised(representations: Tensor, temperature: float) -> Tensor:
    """InfoNCE: a row's one positive is its partner, and every other row of the batch is a negative."""
    unit = functional.normalize(representations)
    return _contrast(unit, unit.roll(len(unit) // 2, 0), temperature)


def supervised(representations: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Khosla et al.'s loss: a row's positives are all other rows of its label, 0 or 1. Its partner is always one."""
    unit = functional.normalize(representations)
    classes = torch.stack([1 - labels, labels], 1)
    others = classes @ (classes.T @ unit) - unit
    return _contrast(unit, others / (classes @ classes.sum(0) - 1)[:, None], temperature)


def _contrast(unit: Tensor, mean_positive: Tensor, temperature: float) -> Tensor:
    """The mean over rows i and their positives p of -log(exp(cos(i, p) / t) / sum of exp(cos(i, k) / t), k ≠ i)."""
    scaled = unit / temperature
    itself = torch.diag(unit.new_full((len(unit),), -torch.inf))
    return (torch.addmm(itself, scaled, unit.T).logsumexp(1) - (scaled * mean_positive).sum(1)).mean()
