"""fairgenml export"""

from __future__ import annotations

from argparse import Namespace

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError
from fairgenml.cli._common import file_options
from fairgenml.cli._saved_model import open_model, read_inputs
from fairgenml.model._export import export_onnx
from fairgenml.tables._files import TableFile
from fairgenml.tables._reading import FileOptions


def run(arguments: Namespace) -> int:
    promised = TableFile.named(arguments.out)
    if promised.packing or promised.ending not in (".onnx", ".bin", ".tmp", ""):
        raise InputError(
            f"export writes only ONNX, which {arguments.out.name} does not promise. End the name in .onnx."
        )
    if arguments.data is None and file_options(arguments) != FileOptions():
        raise InputError("The flags for reading files have no table to act on. Name one with --check, or remove them.")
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
