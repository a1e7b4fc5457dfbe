"""What a fitted FairAutoML does with new rows, which needs nothing of the search, the audit or the report."""

from __future__ import annotations

import copy
import os
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError, Remarks, check_number, warn
from fairgenml._types import Array
from fairgenml.data._frames import as_series, check_aligned, indexed_like
from fairgenml.data._rows import check_weights
from fairgenml.metrics._scores import cut_selecting
from fairgenml.model._effects import effects_table
from fairgenml.model._fitted import Fitted
from fairgenml.model._onnx import export_onnx
from fairgenml.model._predictor import Predictor
from fairgenml.model._reasons import Reasons, check_top, contributions_table, wording_of

_NOTICEABLE = 0.005  # a miss of the selection rate that ties cause


class ServingMixin:
    """The attributes of a fitted model, and the methods that put it to work."""

    _fitted: Fitted

    @property
    def threshold_(self) -> float:
        return self._checked.predictor.threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        check_number("threshold_", threshold, 0, 1)
        self._adopt(self._checked.at_threshold(float(threshold)))

    @property
    def feature_importances_(self) -> Array:
        return self._checked.predictor.importances.copy()

    @property
    def alternatives_(self) -> pd.DataFrame:
        return self._checked.alternatives()

    @property
    def column_effects_(self) -> pd.DataFrame:
        return self._checked.column_effects()

    def predict(self, X: Any) -> Array:
        """The label of each row. Columns are matched by name, and no sensitive attribute is needed.

        Parameters
        ----------
        X : DataFrame, array, dict or Series
            Rows with the columns that the model uses. A dict or a Series is one row, and a list of dicts is several.

        Returns
        -------
        ndarray of shape (n_rows,)
            The positive class where its probability is at least `threshold_`, and elsewhere the other.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> sorted(set(model.predict(X.drop(columns=["sex", "ethnicity"])).tolist()))
        [0, 1]
        """
        return self._checked.predictor.predict(X)

    def predict_proba(self, X: Any) -> Array:
        """Probabilities in the order of `classes_`, calibrated over all rows but not within each group.

        Parameters
        ----------
        X : DataFrame, array, dict or Series
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Each row sums to 1.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> selected = model.predict_proba(X)[:, 1] >= model.threshold_
        >>> bool((selected == model.predict(X)).all())
        True
        """
        return self._checked.predictor.predict_proba(X)

    def contributions(self, X: Any) -> pd.DataFrame:
        """How much each column adds to each row's log-odds of the positive class, against the average training row.

        They are Shapley values of the learners and the shift: exact for trees and linear learners, and for others
        estimated by sampling, with a notice.

        Parameters
        ----------
        X : DataFrame, array, dict or Series
            As for `predict`.

        Returns
        -------
        DataFrame
            With X's index, each column that the model uses, and "base". A row sums to the logit of its probability.

        Examples
        --------
        >>> import numpy as np
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> log_odds = model.contributions(X[:5]).sum(axis=1)
        >>> np.allclose(1 / (1 + np.exp(-log_odds)), model.predict_proba(X[:5])[:, 1])
        True
        """
        return contributions_table(self._checked.predictor, X)

    def reasons(self, X: Any, top: int = 4, wording: Any = None, details: bool = False) -> pd.DataFrame:
        """For each row, the columns whose `contributions` most harm the favourable outcome, the worst first.

        Parameters
        ----------
        X : DataFrame, array, dict or Series
            As for `predict`.
        top : int, default=4
            How many to list.
        wording : mapping or path, default=None
            Your words for each column, such as ``{"debt_ratio": "Debt is high for the income"}``, or a pair whose
            second is for a blank. Or a CSV file with the columns "column", "wording" and perhaps "if_blank". Columns
            that share a wording count as one reason. One that has none gives its name.
        details : bool, default=False
            Whether to give a row for each reason, with the applicant's value beside the typical one.

        Returns
        -------
        DataFrame
            With X's index, and reasons under "reason_1" and so on; None where no more harm. With `details`: "row",
            the label in X's index; "rank"; "reason"; "column", the worst of those that share it; that column's
            "value", which is "(blank)" for a blank or a code, and its "typical" one; and the reason's "log_odds".

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], favourable_label=1).fit(X, y, s)
        >>> model.reasons(dict(X.iloc[0], credit_score=400), top=1, wording={"credit_score": "Low credit score"})
                   reason_1
        0  Low credit score
        """
        check_top(top)
        predictor, remarks = self._checked.predictor, Remarks()
        wording = wording_of(predictor, wording, remarks)
        found = Reasons.of(predictor, X, *predictor.inputs.encode(X, remarks, picked=True), wording, remarks)
        return found.details(top).reset_index(drop=True) if details else found.table(top)

    def effects(self) -> pd.DataFrame:
        """What each value of each column adds to the log-odds of the positive class.

        For a scorecard, from ``learners=["additive"]``, this is the whole model: the first line, "base", and one line
        of each column add up to the logit of `predict_proba`. A linear model is whole too, with each number's effect
        "per unit". Any other model gives mean contributions, which do not add up to a row's score. The table's
        ``columns.name`` says which of the three it is.

        Returns
        -------
        DataFrame
            "column"; "value", which is a pandas Interval, a category, a code for no value, "(blank)" or "(other)"; and
            "log_odds".

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> effects = FairAutoML(max_evaluations=3, learners=["additive"], random_state=0).fit(X, y, s).effects()
        >>> effects.columns
        Index(['column', 'value', 'log_odds'], dtype=..., name='scorecard')
        """
        return effects_table(self._checked.predictor)

    def with_threshold(
        self,
        threshold: float | None = None,
        *,
        selection_rate: float | None = None,
        X: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """A copy with another cut-off. Its probabilities stay, and every gap changes, so audit it again.

        Its record says that the search's estimates were for another cut-off. `improved_` is then False, and so is
        `constraints_met_` if there are constraints, since neither was tested there.

        Parameters
        ----------
        threshold : float, default=None
            The probability of the positive class from which a row is positive.
        selection_rate : float, default=None
            Instead, the share of X that is to get the favourable outcome.
        X : DataFrame or array, default=None
            The rows for `selection_rate`. They need no outcomes.
        sample_weight : array-like, default=None
            How much each of them counts.

        Returns
        -------
        FairAutoML
            The copy. This model stays as it is.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> float(model.with_threshold(selection_rate=0.8, X=X).predict(X).mean())
        0.8
        """
        fitted = self._checked
        if (threshold is None) == (selection_rate is None):
            raise InputError("Give either a threshold, as in with_threshold(0.1), or selection_rate=0.8 with X.")
        if selection_rate is not None:
            threshold = _threshold_selecting(fitted.predictor, selection_rate, X, sample_weight)
        elif X is not None or sample_weight is not None:
            raise InputError("A threshold needs no rows. To select a share of X, give it as selection_rate=.")
        check_number("threshold", threshold, 0, 1)
        return copy.copy(self)._adopt(fitted.at_threshold(float(threshold or 0)))

    def to_onnx(self, path: str | os.PathLike[str], X: Any = None) -> None:
        """Write the whole model as one ONNX graph, once onnxruntime has reproduced `predict` on invented rows.

        Each column that the model uses is an input of its name and of shape (n_rows, 1): text for categories, and
        float64 for numbers and for dates, as days since 1970. The outputs are "label", and the positive class's
        "probability". It needs the extra "onnx", and refuses k-nearest neighbours and most learners of your own.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced.
        X : DataFrame or array, default=None
            Rows of your own to check it on as well.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> model.to_onnx("model.onnx", X)
        """
        write_atomically(path, export_onnx(self._checked, X)[0])

    @property
    def _checked(self) -> Fitted:
        if "_fitted" not in vars(self):  # far quicker than scikit-learn's check, which a single row would notice
            check_is_fitted(self, "_fitted")
        return self._fitted

    def _adopt(self, fitted: Fitted) -> Self:
        """Become that model, with all its public attributes."""
        predictor, record = fitted.predictor, fitted.record
        winner = copy.deepcopy(record.winner)
        self._fitted = fitted
        self.classes_ = predictor.classes_
        self.n_features_in_ = len(predictor.names)
        self.__dict__.pop("feature_names_in_", None)
        if predictor.named:
            self.feature_names_in_ = np.array(predictor.names, dtype=object)
        self.best_pipeline_, self.baseline_pipeline_ = predictor, fitted.current or fitted.baseline
        self.improved_ = bool(winner.gain and winner.gain["improved"])
        self.best_genome_ = winner.genome
        self.best_scores_, self.baseline_scores_ = winner.scores, dict(record.baseline.scores)
        self.constraints_met_ = all(check["met"] and not winner.searched for check in winner.constraints)
        self.constraint_chances_ = {} if winner.searched else winner.chances
        self.instance_mask_ = fitted.instance_mask
        self.feature_mask_ = np.isin(predictor.names, winner.genome["columns"])
        self.column_weights_ = np.array([winner.genome["column_weights"].get(name, 0.0) for name in predictor.names])
        self.trials_, self.pareto_front_ = fitted.trials.copy(), fitted.front[: record.on_front].copy()
        self.decisions_changed_ = np.nan if winner.decisions_changed is None else winner.decisions_changed
        self.notices_ = record.moved_cut_off + record.notices + winner.warnings
        return self


def _threshold_selecting(predictor: Predictor, rate: float, X: Any, sample_weight: Any) -> float:
    """The threshold at which that share of X gets the favourable outcome.

    It lies midway between two rows' probabilities, so that no rounding moves one of them across it.
    """
    check_number("selection_rate", rate, 0, 1)
    if X is None:
        raise InputError("selection_rate is a share of some rows. Pass them as X: recent applicants serve best.")
    frame = predictor.frame(X)
    if not len(frame):
        raise InputError("X has no rows, so no share of them can be selected. Pass some, or give the threshold itself.")
    weights = np.ones(len(frame))
    if sample_weight is not None:
        given = as_series(sample_weight, "sample_weight")
        check_aligned(X=indexed_like(X, frame), sample_weight=indexed_like(sample_weight, given))
        weights = check_weights(given)
    probability, favours = predictor.probability(frame), predictor.labels.favours_positive
    share = rate if favours else 1 - rate
    if share in (0, 1):
        return 1.0 - share
    threshold = cut_selecting(share, probability[weights > 0], weights[weights > 0])
    if threshold is None:
        raise InputError("All rows of X have the same probability, so no threshold divides them. Pass more rows.")
    reached = float(np.average((probability >= threshold) == favours, weights=weights))
    if abs(reached - rate) > _NOTICEABLE:
        warn(
            f"The nearest threshold selects {reached:.1%} of these {len(frame):,} rows, not {rate:.1%}: they are too "
            "few, or too many have the same probability."
        )
    return threshold
