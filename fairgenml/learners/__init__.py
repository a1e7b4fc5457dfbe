"""Internal: one file for each family of classifiers, with its `Learner` and its `FittedLearner`.

To add a family, copy `_logistic.py` (a model of plain arrays) or `_neighbours.py` (a scikit-learn classifier), and list
its `Learner` in `_registry.py`. `_base.py` says what the two classes must do.

Loading any model imports all these files. So a family imports its library inside the methods that need it, and names
it in `slow_imports`.
"""
