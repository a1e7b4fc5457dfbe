"""FairContrast as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairgenml._errors import InputError, Remarks, listing, require_extra
from fairgenml._settings import check_random_state, draw_seed
from fairgenml._types import Array, Json
from fairgenml.data._frames import one_of
from fairgenml.data._groups import Groups
from fairgenml.data._new_rows import Inputs
from fairgenml.data._preparation import Preparation
from fairgenml.data._rows import Rows
from fairgenml.data._training import DATA_SETTINGS, check_training_data
from fairgenml.data._values import key
from fairgenml.learners._faircontrast import FittedNetwork, Recipe


class FairContrastClassifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """A neural classifier that pairs favoured privileged rows with favoured unprivileged ones.

    An encoder and a head are trained together on ``weight * cross-entropy + contrastive loss``. It takes the same
    input as `FairAutoML`. Fitting needs the `torch` extra; a fitted one predicts without it.

    Parameters
    ----------
    loss : {"supervised", "self_supervised", "none"}, default="supervised"
        A row's positives are all rows of its label, or its partner alone. "none" is a plain network, without pairs.
    weight : float, default=2.0
        The weight of the cross-entropy.
    temperature : float, default=1.0
        What cosine similarities are divided by.
    partner_share : float, default=0.5
        The share of the cross-entropy that is taken on partners and not on anchors. More of it favours the
        unprivileged groups more, and can reverse a small gap.
    privileged : value, tuple or mapping, default=None
        A group: its value, or a value for each attribute as a mapping or a tuple. By default it is the group with the
        highest favourable rate, among those of at least 30 rows.
    hidden_layer_sizes : tuple of int, default=(64, 32)
        The encoder's layers. The last is the width of the representation.
    learning_rate : float, default=0.001
        Adam's step size.
    batch_size : int, default=128
        The anchors in a batch, which also holds their partners.
    max_epochs : int, default=100
        The most passes over the training rows.
    patience : int or None, default=8
        Stop after so many epochs without gain on a tenth of the training rows, and keep the best epoch. With None,
        or under 200 rows, all rows are trained on for `max_epochs`.
    use_sensitive : bool or list of str, default=False
        Whether the network may see the columns of X that are, or repeat, a sensitive attribute.
    exclude, bins, pos_label, favourable_label : default=None
        As in `FairAutoML`.
    device : str or torch.device, default="cpu"
        Where to train.
    random_state : int, default=None
        The seed of the weights, the batches and the pairs.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    privileged_ : str
        The name of the privileged group.
    loss_curve_ : list of float
        The mean training loss of each epoch.
    n_iter_ : int
        The number of epochs run.

    Examples
    --------
    >>> from fairgenml.contrastive import FairContrastClassifier
    >>> from fairgenml.datasets import make_loans
    >>> X, y, s = make_loans(1_000)
    >>> network = FairContrastClassifier(max_epochs=3, favourable_label=1, random_state=0)
    >>> network.fit(X, y, s).privileged_
    'sex=male, ethnicity=majority'
    """

    __metadata_request__fit: ClassVar = {"s": True, "sensitive_features": True}

    def __init__(
        self,
        loss: str = "supervised",
        *,
        weight: float = 2.0,
        temperature: float = 1.0,
        partner_share: float = 0.5,
        privileged: Any = None,
        hidden_layer_sizes: Sequence[int] = (64, 32),
        learning_rate: float = 0.001,
        batch_size: int = 128,
        max_epochs: int = 100,
        patience: int | None = 8,
        use_sensitive: bool | Sequence[str] = False,
        exclude: Sequence[str] | None = None,
        bins: Mapping[str, Sequence[float]] | None = None,
        pos_label: Any = None,
        favourable_label: Any = None,
        device: Any = "cpu",
        random_state: Any = None,
    ) -> None:
        self.loss = loss
        self.weight = weight
        self.temperature = temperature
        self.partner_share = partner_share
        self.privileged = privileged
        self.hidden_layer_sizes = hidden_layer_sizes
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.use_sensitive = use_sensitive
        self.exclude = exclude
        self.bins = bins
        self.pos_label = pos_label
        self.favourable_label = favourable_label
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, s: Any = None, *, sensitive_features: Any = None) -> FairContrastClassifier:
        """Train the encoder and the head.

        Parameters
        ----------
        X : DataFrame or array
            Numbers, text, categories, booleans and dates, with missing values.
        y : array-like
            Any two labels.
        s, sensitive_features : array-like, DataFrame, or names of columns of X, default=None
            The sensitive attributes, under either name. One of the two is needed.

        Returns
        -------
        FairContrastClassifier
            This estimator, fitted.

        Examples
        --------
        >>> from fairgenml.contrastive import FairContrastClassifier
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(1_000)
        >>> network = FairContrastClassifier(max_epochs=3, favourable_label=1, random_state=0)
        >>> network.fit(X, y, "sex").n_iter_
        3
        """
        recipe, remarks = self._check_settings(), Remarks()
        from fairgenml.learners._faircontrast_training import Examples, can_cross, most_favoured, train

        settings = {name: getattr(self, name) for name in DATA_SETTINGS}
        data = check_training_data(Rows(X, y, one_of(s, sensitive_features)), remarks, **settings)
        group, favoured = data.groups.of_rows(), data.y == data.labels.favours_positive
        privileged = most_favoured(group, favoured) if self.privileged is None else _find(self.privileged, data.groups)
        name = data.groups.partition().names[privileged]
        if recipe.pairs:
            if data.labels.favourable is None:  # scikit-learn's classifiers take any two labels
                remarks.notice(f"Pairs take {data.labels.names[1]!r} as favourable. Set favourable_label to choose.")
            if not can_cross(group, favoured, privileged):
                remarks.warn(
                    f"No pair joins two groups, because {name}, or every other group, has no row with the favourable "
                    "label. All rows are paired within their own group, which closes no gap."
                )
        preparation = Preparation.learn(data.matrix, np.array([len(each.categories) for each in data.columns]), {})
        rows = Examples(preparation.apply(data.matrix), data.y, group, favoured)
        network, self.loss_curve_ = train(rows, privileged, recipe, draw_seed(self.random_state), self.device)
        self._network = FittedNetwork(network, preparation)
        self._inputs = Inputs(data.names, data.named, data.columns, type(self).__name__)
        self._labels, self._n_features_out = data.labels, recipe.hidden_layer_sizes[-1]
        self.classes_, self.privileged_, self.n_iter_ = data.labels.classes, name, len(self.loss_curve_)
        self.n_features_in_ = len(data.names)
        self.__dict__.pop("feature_names_in_", None)
        if data.named:
            self.feature_names_in_ = np.array(data.names, dtype=object)
        return self

    def fit_transform(self, X: Any, y: Any = None, s: Any = None, *, sensitive_features: Any = None) -> Array:
        """`fit`, and then the representation of the same rows.

        Parameters
        ----------
        X : DataFrame or array
            Numbers, text, categories, booleans and dates, with missing values.
        y : array-like, default=None
            Any two labels. They are needed, although scikit-learn's signature gives them a default.
        s, sensitive_features : array-like, DataFrame, or names of columns of X, default=None
            The sensitive attributes, under either name. One of the two is needed.

        Returns
        -------
        ndarray of shape (n_rows, hidden_layer_sizes[-1])
            The encoder's last layer.

        Examples
        --------
        >>> from fairgenml.contrastive import FairContrastClassifier
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(1_000)
        >>> network = FairContrastClassifier(max_epochs=3, favourable_label=1, random_state=0)
        >>> network.fit_transform(X, y, s).shape
        (1000, 32)
        """
        given = one_of(s, sensitive_features)
        return (self.fit(X, y) if given is None else self.fit(X, y, given)).transform(X)

    def transform(self, X: Any) -> Array:
        """The encoder's representation of each row, for other models to learn from.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows, hidden_layer_sizes[-1])
            The encoder's last layer.

        Examples
        --------
        >>> from fairgenml.contrastive import FairContrastClassifier
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(1_000)
        >>> network = FairContrastClassifier(max_epochs=3, favourable_label=1, random_state=0)
        >>> network.fit(X, y, s).transform(X[:5]).shape
        (5, 32)
        """
        matrix = self._encode(X)
        return self._network.represent(matrix)

    def predict_proba(self, X: Any) -> Array:
        """The head's probabilities, in the order of `classes_`. The pairing shifts them, so they are not calibrated.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Each row sums to 1.

        Examples
        --------
        >>> from fairgenml.contrastive import FairContrastClassifier
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(1_000)
        >>> network = FairContrastClassifier(max_epochs=3, favourable_label=1, random_state=0)
        >>> network.fit(X, y, s).predict_proba(X[:5]).shape
        (5, 2)
        """
        matrix = self._encode(X)
        return self._labels.by_class(self._network.scores(matrix))

    def predict(self, X: Any) -> Array:
        """The likelier label of each row. No sensitive attribute is needed.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`.

        Examples
        --------
        >>> from fairgenml.contrastive import FairContrastClassifier
        >>> from fairgenml.datasets import make_loans
        >>> X, y, s = make_loans(1_000)
        >>> network = FairContrastClassifier(max_epochs=3, favourable_label=1, random_state=0)
        >>> network.fit(X, y, s).predict(X[:5]).shape
        (5,)
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _check_settings(self) -> Recipe:
        require_extra("torch", "FairContrast")
        check_random_state(self.random_state)
        return Recipe(**{field.name: getattr(self, field.name) for field in fields(Recipe)})

    def _encode(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._inputs.encode(X, Remarks())[0]

    def __getstate__(self) -> Json:
        """Without what predicting has cached in the columns, which `replace` makes anew."""
        state = dict(super().__getstate__())
        if inputs := state.get("_inputs"):
            state["_inputs"] = inputs._replace(columns=[replace(column) for column in inputs.columns])
        return state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _find(privileged: Any, groups: Groups) -> int:
    """The code of the group that the user names."""
    partition = groups.partition()
    if isinstance(privileged, Mapping):
        values = [privileged.get(name) for name in groups.levels] if len(privileged) == len(groups.levels) else []
    else:
        values = list(privileged) if isinstance(privileged, list | tuple) else [privileged]
    for position, codes in enumerate(groups.cell_levels[partition.of_cell >= 0]):
        levels = [names[code] for names, code in zip(groups.levels.values(), codes, strict=True)]
        if list(map(key, values)) in (list(map(key, levels)), [key(partition.names[position])]):
            return position
    raise InputError(
        f"privileged is {privileged!r}, which is not a group. Give one value for each of {listing(groups.levels)}; "
        f"the groups are {listing(partition.names)}."
    )
