"""The `fairgenml` command. A command's own module is imported only when it runs, so that help comes at once."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from fairgenml._errors import InputError, SearchError, with_openmp_remedy
from fairgenml.cli._messages import in_flags, printed_remarks
from fairgenml.cli._parser import build_parser

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. It returns 0, or 1 for a broken bound or failed run, 2 for an error and 130 if Ctrl-C stops it.

    In `fit` and `demo` a first Ctrl-C only ends the search. The best model so far is written as usual.
    """
    arguments = build_parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    with printed_remarks(arguments):
        try:
            module = import_module(f"fairgenml.cli.{arguments.module}")
            return getattr(module, f"{arguments.command}_command")(arguments)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (InputError, SearchError) as error:
            problem = in_flags(str(with_openmp_remedy(error)), arguments)
        except OSError as error:
            said = (
                f"{error.filename}: {error.strerror}."
                if error.filename
                else error.strerror or str(with_openmp_remedy(error))
            )
            problem = " ".join([said, *getattr(error, "__notes__", ())])
        except MemoryError:
            problem = "There is not enough memory. Use fewer rows, columns or jobs."
        except KeyboardInterrupt:
            print("fairgenml: stopped.", file=sys.stderr)
            return 130
    print(f"fairgenml: error: {problem}", file=sys.stderr)
    return 2
