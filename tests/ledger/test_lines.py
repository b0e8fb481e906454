import pytest

from pitboard.parsers.compressed import zstd
from pitboard.parsers.lines import open_log, records

TEXT = b"".join(b'{"n": %d}\n' % n for n in range(50_000))


def test_a_log_that_was_compressed_opens_under_either_name(tmp_path):
    (tmp_path / "log.jsonl.zst").write_bytes(zstd.compress(TEXT))
    for name in ("log.jsonl", "log.jsonl.zst"):
        with open_log(str(tmp_path / name)) as file:
            assert file.read() == TEXT
            file.seek(TEXT.index(b'{"n": 49999}'))
            assert list(records(file)) == [{"n": 49_999}]


@pytest.mark.parametrize("data", [b"plain text\n", zstd.compress(TEXT)[:-20]], ids=["damaged", "cut"])
def test_bad_compressed_data_is_a_file_that_cannot_be_read(tmp_path, data):
    (tmp_path / "log.jsonl.zst").write_bytes(data)
    with pytest.raises(OSError, match="damaged or cut short"), open_log(str(tmp_path / "log.jsonl.zst")) as file:
        file.read()
