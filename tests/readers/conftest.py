"""Fixtures that read a table from the text of a file."""

import pytest

from pcakit.options import FIT, Options
from pcakit.readers.files import open_files
from pcakit.readers.formats import text
from pcakit.runtime.errors import PcakitError


def _create_reader(directory):
    def read(content, name="t.csv", *, keep_out=(), variables=None, conventions=None, **options):
        path = directory / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        files = open_files(
            path,
            Options.from_keywords(FIT, options),
            keep_out=keep_out,
            variables=variables,
            conventions=conventions,
        )
        return files.read()

    return read


@pytest.fixture
def read_file(tmp_path):
    """Writes `content` (None: the file is there already) and reads it."""
    return _create_reader(tmp_path)


@pytest.fixture(params=["whole", "in chunks"])
def read(request, tmp_path, monkeypatch):
    """As `read_file`, by each of the routes that small and large text files take."""
    if request.param == "in chunks":
        monkeypatch.setattr(text, "MAX_SMALL_FILE_BYTES", 0)
    return _create_reader(tmp_path)


@pytest.fixture
def read_with_remedy(read_file):
    """Expects a stop, and returns its first remedy with the table that the remedy gives."""

    def read_twice(content, name="t.csv", **options):
        with pytest.raises(PcakitError) as raised:
            read_file(content, name, **options)
        remedy = raised.value.remedies[0]
        return remedy, read_file(None, name, **(options | remedy))

    return read_twice
