"""The scikit-learn estimator."""

from __future__ import annotations

import copy
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError, check_number
from fairgenml._settings import Evolution, restore_settings
from fairgenml._types import Json
from fairgenml.data._frames import one_of
from fairgenml.data._rows import Rows
from fairgenml.metrics._fitness import MetricChoice, own_terms
from fairgenml.model._effects import describe_effects
from fairgenml.model._explanation import describe_importances, describe_search, explain
from fairgenml.model._file import dump_model, read_model
from fairgenml.model._fitted import BASELINE
from fairgenml.model._serving import ServingMixin

# The search, the audit and the report are imported where they are used, so that a server loads none of them.
if TYPE_CHECKING:
    from fairgenml.auditing._audit import Audit
    from fairgenml.search._refit import Refit

__all__ = ["FairAutoML", "load"]


class FairAutoML(ServingMixin, ClassifierMixin, BaseEstimator):
    """Search for a useful binary classifier with smaller gaps between groups.

    A genetic algorithm evolves which rows and columns to train on, the learner and its hyperparameters, to minimise
    ``alpha * unfairness + (1 - alpha) * error``. By default, unfairness is the mean of three gaps between groups:
    in selection rates (demographic parity, DP), in error rates (equalised odds, EO) and in ROC curves (ABROCA). Error
    comes from Matthews' correlation (MCC) and the true positive rate (TPR). The selection rate is settled first: by
    default, it is the share of positives. At that rate, a weight for each column and a shift of the scores are evolved
    by the thousand, with no refit. The model is the average of a few of the best genomes, with their weights folded in.

    Parameters
    ----------
    time_budget : float or None, default=1800
        The most seconds for all of `fit`. The search ends sooner once it gains no more than noise.
    alpha : float, default=0.8
        The weight of **fairness**, from 0 to 1. Simões and Correia's α weighs performance: their 0.8 is 0.2 here.
    mcc_floor : float, default=0.9
        The share of the baseline's MCC that the model must keep. A constraint may cost up to half of it. Beside
        `max_loss` there is no floor.
    constraints : mapping, default=None
        Bounds by metric, such as ``{"dp": 0.02, ("dp_ratio", "race"): 0.8, "selection_rate": (0.2, 0.25)}``.
        A number bounds a gap or a cost from above and any other metric from below; a pair is a range.
        Inside a range on `selection_rate` the fitness chooses the rate. ``{"selection_rate": "baseline"}`` checks that
        the model selects as many as the baseline does, to within a point.
    baseline : classifier, str or pair, default=None
        Your current model, to find a less discriminatory alternative to. A classifier is given X as it came, and is
        cloned and cross-validated; a FrozenEstimator is scored as it is. Its own `predict` sets its selection rate.
        Or name a column of X that holds its scores, with their cut-off or a column of its decisions:
        ``("score", 0.2)``. By default the baseline is a plain fit of the first learner, at the settled rate.
    max_loss : mapping, default=None
        How far each measure of performance may fall short of the baseline's, such as ``{"auc": 0.01, "ks": 0.01}``.
    monotone : mapping, default=None
        Columns with which the positive class's probability may only rise (1) or fall (-1), such as ``{"debt": 1}``.
    error_costs : mapping, default=None
        Such as ``{"fp": 1, "fn": 5}``. It defines the metric "cost", the mean cost of a decision. The
        selection rate is set where the plain model's cost is lowest, unless a baseline or your metrics set it.
    reference : mapping or label, default=None
        A control group for each attribute, such as ``{"race": "White"}``. `dp_ratio` is then the lowest rate of
        another group over this group's.
    unknown : list or mapping, default=None
        Values of the attributes that count as missing, such as ``["Unknown", "Declined"]``.
    caution : float, default=1.5
        How many standard errors inside each bound the search stays, so that it holds on new rows. A fifth is added,
        for the final fit. Where the rows cannot give that margin, a warning says how many would.
    fairness_metrics : names or functions, or a mapping of them to weights, default=("dp", "eo", "abroca")
        What unfairness is the mean of. A function is called as ``f(y_true, y_pred, sensitive_features=...)`` and gives
        a gap from 0 to 1. Each is over the intersections, unless it is paired with one attribute, as in
        ``[("dp_ratio", "race")]``; it then also counts the rows that lack the others.
    performance_metrics : names or functions, or a mapping of them to weights, default=("mcc", "tpr")
        What error is the mean of. A function is called as ``f(y_true, y_pred)`` and gives a score from 0 to 1. With
        other metrics than the default, the selection rate is set where the plain model is best on them.
    use_sensitive : bool or list of str, default=False
        Whether learners may see the columns of X that are a sensitive attribute, nearly repeat one, or are plainly
        race, ethnicity, sex or religion. A list lets in only those, and may also name a date or an identifier.
    train_on_groups : bool, default=True
        With False, groups only score candidates: there is no shift, no keep-rates by group and no FairContrast. Both
        of the first act through columns that are related to the group, which in some places is unlawful.
    exclude : list of str, default=None
        Other columns to withhold.
    bins : mapping, default=None
        Edges that cut a numeric attribute into bands: ``{"age": [25, 61]}`` gives <25, 25 to <61 and >=61.
    min_group_size : int, default=30
        A rate enters a gap only if it rests on this many rows. 0 gives the published protocol.
    pos_label, favourable_label : label, default=None
        The positive class, and the outcome that people want, which by default is the same.
    cv : int or splitter, default=3
        The number of folds, or a scikit-learn splitter. Only the rows that it tests are scored.
    learners : list, default=None
        Names from "lightgbm" and "logistic_regression" (the default two), "additive", "random_forest", "extra_trees",
        "knn", "xgboost" and "faircontrast"; "additive" alone gives a scorecard. Or your own classifier and its space,
        ``(SVC(), {"C": (0.1, 10.0, "log")})``.
    evolution : Evolution, default=None
        The settings of the genetic algorithm.
    max_evaluations : int, default=None
        So many genomes are tried, if time allows. With it and `random_state`, a run repeats exactly, for any `n_jobs`.
    checkpoint : path, default=None
        A file that records each genome, from which a stopped run resumes. The budget counts all its runs.
    n_jobs : int, default=-1
        Worker processes, counted as joblib does: -1 is one for each core.
    random_state : int, default=None
        The seed of the folds, the masks, the learners and the breeding.
    verbose : bool or "auto", default="auto"
        Whether to show progress; "auto" does in a terminal or notebook.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    threshold_ : float
        A row is positive where the probability of the positive class is at least this. Setting it does to this model
        what `with_threshold` does to a copy.
    feature_importances_ : ndarray
        For each column of X, its share of how far the log-odds move when a row takes another's value in one column.
        It is worked out on first use, on invented rows that follow each column's distribution in training.
    column_weights_ : ndarray
        For each column of X, the share of its part in the learners' score that the model keeps: 1 is untouched, and 0
        is not read at all.
    best_genome_ : dict
        The leading genome's learner, hyperparameters and preprocessing; the model's columns, and its rows kept by group
        and label; under "members" every genome that is averaged, and under "shift" the mean shift of each group.
    best_pipeline_, baseline_pipeline_ : estimator
        The model, and the baseline, ready to predict.
    best_scores_, baseline_scores_ : dict
        The search's own cross-validated estimates, by metric: on the same folds, and less what the model gained by
        its weights' being chosen there. They are no substitute for an audit of new rows.
    constraints_met_ : bool
        Whether `best_scores_` meets every constraint. At another threshold than the search's, none counts as met.
    constraint_chances_ : dict
        For each bound in words, such as "dp <= 0.02", the chance that it holds in the population that the rows came
        from. Empty at another threshold than the search's, and for a model from `from_front` or `from_trial`.
    improved_ : bool
        Whether, at the same selection rate, the ratio of a group that the baseline leaves behind rises beyond noise,
        while no group's clearly falls and the model is as good: it keeps `max_loss`, or else the floor on MCC, and
        every constraint on performance. Under your own `baseline`, the rise is tested on rows whose groups the search
        never saw. False for a model from `from_front`, `from_trial` or `with_threshold`, which is not tested.
    instance_mask_, feature_mask_ : ndarray of bool
        The rows and the columns of X that any part of the model was trained on.
    trials_ : DataFrame
        One row for each genome tried, with its ``columns``; see `from_trial`. Only those whose status is "ok" have
        scores. They include each group's ratio; under `baseline` or `max_loss`, at the baseline's selection rate.
    pareto_front_ : DataFrame
        The genomes and weights that none beats in both error and unfairness, at the model's selection rate, with
        ``auc_loss``, each group's ratio and the ``changes`` in words; see `from_front`. Where a gap or a ratio is
        bounded, the first such is the front's unfairness, and all its points keep the other constraints. They keep
        `max_loss` too, unless nothing inside it was found to help.
    alternatives_ : DataFrame
        The baseline, and then a few points at rising loss of AUC, also beyond `max_loss`, for a validator to read.
        Each has its index in the front, every group's ratio, the ``changes`` in words and a ``note``.
    column_effects_ : DataFrame
        By column: its ``weight`` in the model; and ``auc_loss`` and each group's ratio when a small LightGBM is
        refitted without that column alone, at the baseline's selection rate. Its ``attrs`` are that LightGBM's figures
        with all columns. NaN past the 40 columns that it uses most, and where time ran out.
    decisions_changed_ : float
        The share of decisions that differ between two of the model's fold models, when both select as many. NaN if
        there is one fold, or time ran out.
    notices_ : list of str
        What was done to the input, and every warning of the fit.

    Examples
    --------
    >>> from fairgenml import FairAutoML
    >>> from fairgenml.datasets import make_loans
    >>> X, y, s = make_loans(3_000)
    >>> model = FairAutoML(time_budget=60, max_evaluations=8, random_state=0).fit(X, y, s)
    >>> model.best_scores_["dp"] < model.baseline_scores_["dp"]
    True
    >>> model.predict(X[:5]).shape
    (5,)
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("s", "sensitive_features", "groups", "sample_weight", "group_probabilities"), True
    )

    def __init__(
        self,
        time_budget: float | None = 1800,
        *,
        alpha: float = 0.8,
        mcc_floor: float = 0.9,
        constraints: Mapping[Any, float | tuple[float, float] | str] | None = None,
        baseline: Any = None,
        max_loss: Mapping[str, float] | None = None,
        monotone: Mapping[str, int] | None = None,
        error_costs: Mapping[str, float] | None = None,
        reference: Any = None,
        unknown: Any = None,
        caution: float = 1.5,
        fairness_metrics: MetricChoice = ("dp", "eo", "abroca"),
        performance_metrics: MetricChoice = ("mcc", "tpr"),
        use_sensitive: bool | Sequence[str] = False,
        train_on_groups: bool = True,
        exclude: Sequence[str] | None = None,
        bins: Mapping[str, Sequence[float]] | None = None,
        min_group_size: int = 30,
        pos_label: Any = None,
        favourable_label: Any = None,
        cv: Any = 3,
        learners: Sequence[Any] | None = None,
        evolution: Evolution | None = None,
        max_evaluations: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.time_budget = time_budget
        self.alpha = alpha
        self.mcc_floor = mcc_floor
        self.constraints = constraints
        self.baseline = baseline
        self.max_loss = max_loss
        self.monotone = monotone
        self.error_costs = error_costs
        self.reference = reference
        self.unknown = unknown
        self.caution = caution
        self.fairness_metrics = fairness_metrics
        self.performance_metrics = performance_metrics
        self.use_sensitive = use_sensitive
        self.train_on_groups = train_on_groups
        self.exclude = exclude
        self.bins = bins
        self.min_group_size = min_group_size
        self.pos_label = pos_label
        self.favourable_label = favourable_label
        self.cv = cv
        self.learners = learners
        self.evolution = evolution
        self.max_evaluations = max_evaluations
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        s: Any = None,
        sample_weight: Any = None,
        group_probabilities: Any = None,
        *,
        sensitive_features: Any = None,
        groups: Any = None,
    ) -> FairAutoML:
        """Run the search, and make a model of its best genomes.

        Parameters
        ----------
        X : DataFrame or array
            Numbers, text, categories, booleans and dates, with missing values.
        y : array-like
            Any two labels.
        s : array-like, DataFrame, or names of columns of X, default=None
            The sensitive attributes. They are needed, unless there are `group_probabilities`.
        sample_weight : array-like, default=None
            How much each row counts, in training and in every figure. Only the proportions matter.
        group_probabilities : DataFrame, default=None
            Each row's probability of being in each group, one column a group, as from BISG. They form the attribute
            "group".
        sensitive_features : default=None
            Another name for `s`.
        groups : array-like, default=None
            Each row's person or other cluster. Rows that share one stay in one fold. The name is scikit-learn's; these
            are not the groups that gaps compare. By default, a column of X that is a repeated identifier.

        Returns
        -------
        FairAutoML
            This estimator, fitted.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, _ = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"]).fit(X, y, ["sex", "ethnicity"])
        >>> "sex" in model.best_genome_["columns"]
        False
        """
        started = time.monotonic()
        from fairgenml.search._search import search
        from fairgenml.search._settings import Settings

        rows = Rows(X, y, one_of(s, sensitive_features), sample_weight, group_probabilities, groups)
        return self._adopt(search(Settings.check(self.get_params(deep=False)), started, rows))

    def explain(self) -> str:
        """The winner in a few readable lines.

        Returns
        -------
        str
            The finding; the search's own estimates beside the baseline's, at its own and at the same selection rate;
            its warnings; and its columns, rule, use of groups and learners.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> print(model.explain())
        At the same selection rate, ...
        Groups in training: used to evolve a shift of the scores...
        Learner: logistic_regression (C=...)...
        """
        return explain(self._checked.record)

    def audit(
        self,
        X: Any,
        y: Any = None,
        s: Any = None,
        *,
        sensitive_features: Any = None,
        reference: Any = None,
        unknown: Any = None,
        sample_weight: Any = None,
        group_probabilities: Any = None,
        min_share: float = 0,
        period: Any = None,
        groups: Any = None,
        n_resamples: int = 999,
        random_state: int = 0,
        rows_note: str | None = None,
        wording: Any = None,
    ) -> Audit:
        """Audit the model against its baseline, on rows that it has not seen.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns that `fit` was given, and any others.
        y : array-like, default=None
            Their outcomes. Without them, what needs them is left out.
        s, sensitive_features : array-like, DataFrame, or names of columns of X, default=None
            The sensitive attributes. By default, the columns of X that are named as the attributes were in `fit`,
            or none if there are `group_probabilities`.
        reference, unknown, group_probabilities, period : default=None
            As for `audit`. By default, `reference` and `unknown` are the model's own.
        sample_weight : array-like or 1, default=None
            As for `audit`. A model that was fitted with weights needs them, or 1 for an unweighted audit.
        groups : array-like, default=None
            Each row's person. By default, the column of X that `fit` took the persons from, if there was one.
        min_share : float, default=0
            As for `audit`.
        n_resamples : int, default=999
            Shuffles for each chance level and p-value.
        random_state : int, default=0
            The seed of those shuffles.
        rows_note : str, default=None
            Which rows these are, in words for the report.
        wording : mapping or path, default=None
            As for `reasons`. The report counts how often each reason is given.

        Returns
        -------
        Audit
            With the baseline's figures, and the story of the search.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> result = model.audit(*make_loans(2_000, random_state=1), n_resamples=99)
        >>> list(result.summary)
        ['value', 'low', 'high', 'chance', 'p_value']
        """
        from fairgenml.auditing._of_model import audit_model
        from fairgenml.auditing._people import Scope

        fitted = self._checked
        scope = Scope(reference, unknown, sample_weight, group_probabilities, min_share, period, groups)
        s = one_of(s, sensitive_features)
        own = own_terms(self.fairness_metrics, self.performance_metrics)
        return audit_model(fitted, X, y, s, scope, own, n_resamples, random_state, rows_note, wording)

    def from_front(self, point: Any, X: Any, y: Any, s: Any = None, **rows: Any) -> FairAutoML:
        """A new fitted model for one row of `pareto_front_` or `alternatives_`, with a few fits and no search.

        Parameters
        ----------
        point : int or Series
            The row's index, or the row.
        X, y
            Those given to `fit`, since a model holds no training rows.
        s : default=None
            The sensitive attributes that it was given.
        **rows
            Any `sample_weight`, `group_probabilities` and `groups` that it was given too.

        Returns
        -------
        FairAutoML
            A copy with that genome and decision rule. This model stays as it is.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> least_unfair = model.from_front(model.pareto_front_["unfairness"].idxmin(), X, y, s)
        >>> least_unfair.best_scores_["unfairness"] == float(model.pareto_front_["unfairness"].min())
        True
        """
        if isinstance(label := getattr(point, "name", point), str) and label == BASELINE:
            raise InputError("That row is the baseline, which is ready to predict as baseline_pipeline_. Pick another.")
        position = _position(point, "point, an index of pareto_front_,", len(self._checked.front))
        return copy.copy(self)._adopt(self._refit(X, y, s, **rows).front_point(position))

    def from_trial(self, trial: Any, X: Any, y: Any, s: Any = None, **rows: Any) -> FairAutoML:
        """A new fitted model for one row of `trials_`. One that the search did not score in full is scored now.

        Parameters
        ----------
        trial : int or Series
            The row's index, or the row.
        X, y
            Those given to `fit`, since a model holds no training rows.
        s : default=None
            The sensitive attributes that it was given.
        **rows
            As for `from_front`.

        Returns
        -------
        FairAutoML
            A copy with that genome, fitted on all rows, and its decision rule. This model stays as it is.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> best_ranking = model.from_trial(model.trials_["auc"].idxmax(), X, y, s)
        >>> best_ranking.best_scores_["auc"] == float(model.trials_["auc"].max())
        True
        """
        number = _position(trial, "trial, an index of trials_,", len(self._checked.trials))
        return copy.copy(self)._adopt(self._refit(X, y, s, **rows).trial(number))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and the record of its search to one file, atomically. `load` reads it.

        The file holds no text that fewer than five people share. It holds no training rows either, unless the learner
        is one that keeps them, as k-nearest neighbours does.

        Parameters
        ----------
        path : str or path
            The file to write. One that exists is replaced.

        Examples
        --------
        >>> from fairgenml import FairAutoML
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(2_000)
        >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
        >>> model.save("model.fgml")
        """
        write_atomically(path, dump_model(self._checked))

    def _refit(
        self, X: Any, y: Any, s: Any, *, sample_weight: Any = None, group_probabilities: Any = None, groups: Any = None
    ) -> Refit:
        from fairgenml.search._refit import Refit
        from fairgenml.search._settings import Settings

        rows = Rows(X, y, s, sample_weight, group_probabilities, groups)
        return Refit(Settings.check(self.get_params(deep=False)), self._fitted, rows)

    def _describe_search(self) -> Json:
        return describe_search(self._checked)

    def _describe_importances(self) -> list[Json]:
        return describe_importances(self._checked)

    def _describe_effects(self) -> Json:
        return describe_effects(self._checked)

    def _repr_html_inner(self) -> str:
        if not hasattr(self, "_fitted"):
            return super()._repr_html_inner()
        from fairgenml.report._page import render_model_card

        return render_model_card(self._describe_search(), self._checked.record.goal_metrics)

    def _repr_mimebundle_(self, **_: Any) -> Json:
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.max_evaluations is None
        return tags


def _position(row: Any, what: str, rows: int) -> int:
    position = getattr(row, "name", row)
    check_number(what, position, 0, rows - 1, whole=True)
    return int(position)


def load(path: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> FairAutoML:
    """Open a saved model. No code from the file runs.

    Parameters
    ----------
    path : str or path
        A file that `FairAutoML.save` wrote, in this release or an earlier one.
    trusted : list of classes or str, default=()
        The classes of your own learner or baseline, or their full names. The error for an untrusted one names them.

    Returns
    -------
    FairAutoML
        Fitted, with the record of its search.

    Examples
    --------
    >>> from fairgenml import FairAutoML, load
    >>> from fairgenml.datasets import make_loans
    >>> X, y, s = make_loans(2_000)
    >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
    >>> model.save("model.fgml")
    >>> bool((load("model.fgml").predict(X) == model.predict(X)).all())
    True
    """
    given = [trusted] if isinstance(trusted, str | type) else trusted
    names = [each if isinstance(each, str) else f"{each.__module__}.{each.__name__}" for each in given]
    fitted = read_model(path, names)
    return FairAutoML(**restore_settings(fitted.record.settings))._adopt(fitted)
