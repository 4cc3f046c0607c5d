import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill import page_ranges
from pagemill.errors import UsageError
from pagemill.request import JobRequest
from pagemill.settings import load_settings


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PAGEMILL_HOME")
    return tmp_path / "pagemill.toml"


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    config.write_text('lanes = 1\ndevice = 1\nprovider = "cpu"\nHOME = "state"\n')
    monkeypatch.setenv("PAGEMILL_LANES", "2")
    monkeypatch.setenv("PAGEMILL_DEVICE", "2")
    monkeypatch.setenv("PAGEMILL_PROVIDER", "")
    found = load_settings(lanes=3, device=None)
    assert (found.lanes, found.device, found.provider, found.home) == (3, 2, "cpu", config.parent / "state")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(config, encoding):
    config.write_bytes("# café\r\nlanes = 4\r\n".encode(encoding))
    assert load_settings().lanes == 4


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("lanse = 2", "unknown setting 'lanse'. Did you mean 'lanes'"),
        ("lanes = 0", "pagemill.toml: lanes: Input should be greater"),
        ('home = "C:\\Users\\me"', "Put Windows paths in single quotes"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(config, text, complaint):
    config.write_text(text)
    with pytest.raises(UsageError, match=complaint):
        load_settings()


def test_a_bad_request_names_each_field_and_no_value():
    with pytest.raises(UsageError) as refusal:
        JobRequest.parse({"sources": [], "pages": "9-2", "password": ["hunter2"], "roots": ["/"]})
    assert all(word in str(refusal.value) for word in ("sources", "runs backwards", "password", "roots"))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("text", ["", "0", "1,,2", "-3", "a", "1-2-3", "²", "9" * 50])
def test_a_malformed_range_is_refused(text):
    with pytest.raises(ValueError, match="page"):
        page_ranges.parse(text)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 40), st.none() | st.integers(0, 20)), min_size=1), st.integers(0, 50)
)
def test_a_selection_has_each_named_page_once_and_in_order(ranges, count):
    text = ", ".join(f"{a}-" if more is None else f"{a}-{a + more}" if more else str(a) for a, more in ranges)
    named = [n for n in range(1, count + 1) if any(a <= n and (m is None or n <= a + m) for a, m in ranges)]
    assert page_ranges.select(text, count) == named
