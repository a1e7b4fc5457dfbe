"""The hyperparameters of one training run, checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fairgenml._errors import InputError, check_number, nearest

LOSSES = ("supervised", "self_supervised", "none")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The hyperparameters of one training run. `FairContrastClassifier` documents each."""

    loss: str
    weight: float
    temperature: float
    partner_share: float
    hidden_layer_sizes: Sequence[int]
    learning_rate: float
    batch_size: int
    max_epochs: int
    patience: int | None

    def __post_init__(self) -> None:
        if self.loss not in LOSSES:
            raise InputError(f"loss is {self.loss!r}, which is not one of the three. {nearest(self.loss, LOSSES)}")
        for name in ("weight", "temperature", "learning_rate"):
            check_number(name, getattr(self, name), 1e-9)
        check_number("partner_share", self.partner_share, 0, 1)
        check_number("batch_size", self.batch_size, 2, whole=True)
        check_number("max_epochs", self.max_epochs, 1, whole=True)
        if self.patience is not None:
            check_number("patience", self.patience, 1, whole=True)
        if not isinstance(self.hidden_layer_sizes, list | tuple) or not self.hidden_layer_sizes:
            raise InputError(
                f"hidden_layer_sizes must list widths, as in (64, 32), not be {self.hidden_layer_sizes!r}."
            )
        for width in self.hidden_layer_sizes:
            check_number("Each of hidden_layer_sizes", width, 1, whole=True)

    @property
    def pairs(self) -> bool:
        return self.loss != "none"
