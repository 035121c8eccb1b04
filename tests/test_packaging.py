import tomllib
from pathlib import Path

from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]


def test_the_pinned_python_is_the_oldest_supported_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    supported = SpecifierSet(project["requires-python"])
    major, minor = map(int, (ROOT / ".python-version").read_text().split("."))
    versions = [f"{major}.{minor + offset}" for offset in (-1, 0, 1)]
    assert [version in supported for version in versions] == [False, True, True]
