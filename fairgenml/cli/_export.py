"""fairgenml export"""

from __future__ import annotations

from argparse import Namespace

from fairgenml._atomic import write_atomically
from fairgenml.cli._saved_model import open_model, read_inputs
from fairgenml.model._export import export_onnx


def run(arguments: Namespace) -> int:
    fitted = open_model(arguments)
    rows = None if arguments.data is None else read_inputs(fitted.predictor, arguments)[0]
    content, checked = export_onnx(fitted, rows)
    write_atomically(arguments.out, content)
    if arguments.out.is_file():
        print(f"Wrote {arguments.out}. In onnxruntime it agrees with predict on {checked:,} test rows. Its inputs:")
        for kind, what in (("number", "numbers"), ("date", "days since 1970"), ("category", "text")):
            if names := [column.name for column in fitted.predictor.columns if column.kind == kind]:
                print(f"  {what}: {', '.join(names)}")
    return 0
