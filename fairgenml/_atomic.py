"""Write files whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Mapping
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    write_together({Path(path): content})


def write_together(files: Mapping[Path, bytes | str]) -> None:
    """No file is replaced until every one is safely on the disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
                path.write_bytes(data)
                continue
            target = path.expanduser().resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part").open("xb") as file:
                drafts[target] = Path(file.name)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(
            error.errno,
            f"Cannot write {path}: {error.strerror}. Any earlier file is unchanged. Free some space, or choose "
            "another place.",
        ) from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
