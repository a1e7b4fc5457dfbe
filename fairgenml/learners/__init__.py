"""Internal: one file for each family of classifiers, with its `Learner` and its `FittedLearner`.

To add a family, write a file like `_logistic.py` and list its `Learner` in `_registry.py`. `_base.py` says what the two
classes must do; go through the attributes of `Learner`, which say what it can do with weights and `monotone`. For a
scikit-learn classifier the `Learner` is enough, as in `tests/learners/test_learner_registry.py`. Its `fit` returns a
`FittedSklearn`, whose reasons are sampled and which ONNX export refuses.

Loading any model imports all these files. So a family imports its library inside the methods that need it, and names
it in `slow_imports`.
"""
