import re
import shlex
import shutil
from pathlib import Path

import pytest

from knn_core.cli import main

PROJECT_ROOT = Path(__file__).parents[1]
DOCUMENT_PATHS = {
    path.name: path
    for path in [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
}


def extract_examples(document_name):
    """Return (language, code) for each fenced `python` or `sh` block in the document."""
    text = DOCUMENT_PATHS[document_name].read_text("utf-8")
    return re.findall(r"^```(python|sh)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("document_name", list(filter(extract_examples, DOCUMENT_PATHS)))
def test_examples_run_and_print_output(document_name, tmp_path, monkeypatch, capsys):
    shutil.copytree(PROJECT_ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    for language, code in extract_examples(document_name):
        if language == "python":
            exec(code, {})
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                assert program == "knn-lab"
                assert main(arguments) == 0
        assert capsys.readouterr().out


@pytest.mark.parametrize("document_name", DOCUMENT_PATHS)
def test_relative_link_targets_exist(document_name):
    path = DOCUMENT_PATHS[document_name]
    links = re.findall(r"\]\((?!http)([^)#]+)", path.read_text("utf-8"))
    broken_links = [link for link in links if not (path.parent / link).exists()]
    assert broken_links == []
