# FORWARD fairgenml.model._onnx
# ruff: noqa
import sys

from fairgenml.model._onnx import export_onnx

sys.modules[__name__] = sys.modules["fairgenml.model._onnx"]
