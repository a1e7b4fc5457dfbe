"""Internal: one file for each family of classifiers, with its `Learner` and its `FittedLearner`.

To add a family, write a file like `_logistic.py` and list its `Learner` in `_registry.py`. `_base.py` says what the two
classes must do. For a scikit-learn classifier the `Learner` is enough: its `fit` returns a `FittedSklearn`, and its
`trusted_types` name the classifier's class, so that `load` may build it.

Loading any model imports all these files. So a family imports its library inside the methods that need it, and names
it in `slow_imports`.
"""
