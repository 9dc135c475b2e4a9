"""An agent's calls run in several threads, which may read and write one file at once."""

from pathlib import Path

from arena.agents.changes import inputs


def test_a_file_that_is_written_while_it_is_hashed_is_no_input(monkeypatch):
    Path("count").write_text("0")
    recorder, hash_input = inputs.InputRecorder(), inputs.hash_input

    def overtaken(name):
        found = hash_input(name)
        recorder.wrote("count", is_removed=False)
        return found

    monkeypatch.setattr(inputs, "hash_input", overtaken)
    recorder.read(inputs.FILE, "count", None)
    assert recorder.hashes == {"the file count": None}
