import pytest

from legbridge.errors import InputError
from legbridge.files import atomic_file, write_atomically


def test_a_failure_half_way_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    write_atomically(path, "20°")
    with pytest.raises(ZeroDivisionError), atomic_file(path) as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    assert path.read_bytes() == "20°".encode()
    assert list(tmp_path.iterdir()) == [path]


def test_a_symbolic_link_survives(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


@pytest.mark.parametrize("name", [".", "file/below"])
def test_a_place_that_cannot_hold_a_file_is_refused(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"file name|another place"):
        write_atomically(tmp_path / name, b"")
