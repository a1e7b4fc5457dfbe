"""What is solved for: a weight on each group and label, and the shift that follows from them.

Under bounds on rates, the best classifier that does not read the group says yes where ``η w1 > (1 - η) w0``. Here η
is the calibrated probability, and w0 and w1 are weighted sums of P(group | x, y) for y = 0 and y = 1 (Xian and Zhao,
"A unified post-processing framework for group fairness in classification", 2024). That is what keep-rates would do
to a perfect learner, except that a weight may also be 0 or less.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fairgenml._types import Array, Json
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.model._rule import Calibration, reweigh


class Weights(NamedTuple):
    """A shift, as coefficients on the outputs of the group model. It says yes at a shifted score of one half."""

    calibration: Calibration  # from the learner's score to η
    centre: float  # the threshold on η while all coefficients are 0
    coefficients: tuple[float, ...]  # one for all rows; for each output, one that favours it; and one that scales it

    @classmethod
    def neutral(cls, calibration: Calibration, centre: float, outputs: int) -> Weights:
        return cls(calibration, centre, (0.0,) * (1 + 2 * outputs))

    @property
    def centred(self) -> Calibration:
        """From the learner's score to one that is a half at the centre, so that rare labels need no other scale."""
        return self.calibration._replace(intercept=self.calibration.intercept - float(logit(self.centre)))

    def weakened(self, share: float) -> Weights:
        return self._replace(coefficients=tuple(each * share for each in self.coefficients))

    def moved(self, distance: float) -> Weights:
        """With the threshold raised by so much, in log-odds."""
        return self._replace(centre=float(expit(logit(self.centre) + distance)))

    def by_label(self) -> Array:
        """Labels by a constant and then the outputs."""
        common, (favour, scale) = self.coefficients[0], np.reshape(self.coefficients[1:], (2, -1))
        return np.array([[2 - common, *(scale - favour)], [2 + common, *(scale + favour)]]) / 2

    def linear(self, out_of_fold: OutOfFold) -> tuple[Array, Array]:
        """Twice ``η w1 - (1 - η) w0``, and ``η w1 + (1 - η) w0``, each as ``start + slopes @ coefficients``.

        The decision is yes where the first is above 0. Near there, their ratio is the shifted log-odds.
        """
        assert out_of_fold.membership is not None
        score = self.centred(out_of_fold.scores).astype(np.float32)[:, None]
        negative, positive = out_of_fold.membership.values.swapaxes(0, 1) * np.array([1 - score, score])
        ones, both, lead = np.ones_like(score), positive + negative, positive - negative
        slopes = [np.hstack([ones, both, lead]), np.hstack([2 * score - 1, lead, both]) / 2]
        return np.array([4 * score - 2, ones])[..., 0], np.array(slopes)

    def apply(self, out_of_fold: OutOfFold) -> OutOfFold:
        assert out_of_fold.membership is not None
        weights, values = self.by_label(), out_of_fold.membership.values
        sums = [weights[y, 0] + values[:, y] @ weights[y, 1:].astype(np.float32) for y in (0, 1)]
        return replace(out_of_fold, scores=reweigh(self.centred(out_of_fold.scores), np.column_stack(sums)))

    def to_json(self) -> Json:
        return {"calibration": list(self.calibration), "centre": self.centre, "coefficients": list(self.coefficients)}

    @classmethod
    def from_json(cls, stored: Json | None) -> Weights | None:
        if stored is None:
            return None
        return cls(Calibration(*stored["calibration"]), stored["centre"], tuple(stored["coefficients"]))
