import pytest

from dawn.errors import InvalidInput
from dawn.inference.suspect import Suspect
from dawn.service import files


def test_a_suspect_file_from_windows_reads_as_a_clean_one(tmp_path):
    (path := tmp_path / "s.toml").write_bytes(b'\xef\xbb\xbfurl = "http://a.test/"\r\nmodel = "digits"\r\n')
    assert files.read_toml(path, Suspect) == Suspect(url="http://a.test", model="digits")


def test_a_pasted_secret_with_a_no_break_space_is_refused_in_words_and_not_shown():
    with pytest.raises(InvalidInput) as refused:
        Suspect.parse({"url": "http://a.test", "model": "m", "auth": "Bearer\xa0SECRET"}, "s.toml")
    assert str(refused.value) == "s.toml: auth: must be 1 to 4,096 printable ASCII characters"
