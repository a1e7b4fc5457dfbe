"""Where a public data file is: in the user's folder, or in a cache that a checksummed download fills."""

from __future__ import annotations

import hashlib
import io
import os
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path

from platformdirs import user_cache_path

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError

Folder = str | os.PathLike[str] | None
_UCI = "https://archive.ics.uci.edu/"
_AEQUITAS = "https://raw.githubusercontent.com/dssg/aequitas/master/datasets/FolkTables/"
_CREDIT = "default of credit card clients.xls"

# By file: its SHA-256, the download that holds it, and the members to open in turn to reach it.
_SOURCES: dict[str, tuple[str, str, tuple[str, ...]]] = {
    "adult.data": (
        "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
        _UCI + "static/public/2/adult.zip",
        ("adult.data",),
    ),
    "adult.test": (
        "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
        _UCI + "static/public/2/adult.zip",
        ("adult.test",),
    ),
    _CREDIT: (
        "30c6be3abd8dcfd3e6096c828bad8c2f011238620f5369220bd60cfc82700933",
        _UCI + "static/public/350/default+of+credit+card+clients.zip",
        (_CREDIT,),
    ),
    "bank-full.csv": (
        "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d",
        _UCI + "static/public/222/bank+marketing.zip",
        ("bank.zip", "bank-full.csv"),
    ),
    "german.data": (
        "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871",
        _UCI + "ml/machine-learning-databases/statlog/german/german.data",
        (),
    ),
    "ACSIncome.test.parquet": (
        "050a84d27232b70c14992ce996c9cd04fa1c6eccc8e1394760b6de3e01de9fc5",
        _AEQUITAS + "ACSIncome.test.parquet",
        (),
    ),
    "ACSIncome.validation.parquet": (
        "cbe16ab9be0996473f132d3a7fafe456e7db6cb3b63c4d1fcc74e3e92b0bcef2",
        _AEQUITAS + "ACSIncome.validation.parquet",
        (),
    ),
}


def locate(name: str, folder: Folder) -> Path:
    checksum, url, members = _SOURCES[name]
    folder = folder or os.environ.get("FAIRGENML_DATA")
    if folder:
        path = Path(folder).expanduser() / name
        if not path.is_file():
            raise InputError(f"There is no {name!r} in {path.parent}. Put it there; it comes from {url}.")
        return path
    path = Path(os.environ.get("FAIRGENML_CACHE") or user_cache_path("fairgenml")) / name
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
        return path
    by_hand = f"Get {name!r} yourself, and name its folder as the loader's argument or in FAIRGENML_DATA."
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content = response.read()
        for member in members:
            content = zipfile.ZipFile(io.BytesIO(content)).read(member)
    except (OSError, HTTPException, zipfile.BadZipFile, KeyError) as error:
        raise OSError(f"Could not download {url}: {error}. {by_hand}") from error
    if hashlib.sha256(content).hexdigest() != checksum:
        raise OSError(f"The {name!r} from {url} does not have the expected checksum, and was not kept. {by_hand}")
    write_atomically(path, content)
    return path
