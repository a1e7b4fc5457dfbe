import pytest

from fairgenml._errors import Remarks
from fairgenml.tables._reading import FileOptions, read_table


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=("a", "b"), name="table.csv", decimal=None, **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, wanted, FileOptions(decimal=decimal), Remarks(), **settings)

    return read


@pytest.fixture
def read_loans(tmp_path):
    def read_loans(content, name="table.csv", wanted=("ok", "region"), kinds=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(tmp_path / name, wanted, FileOptions(**options), Remarks(), kinds=kinds)
        return table.astype(object).where(table.notna(), "missing").to_dict("list")

    return read_loans
