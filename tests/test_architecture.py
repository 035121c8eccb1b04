import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from knn_core import Analysis
from knn_core.render.messages.diagnostics import MESSAGE_TEMPLATES

ROOT = Path(__file__).parents[1]
# Each layer may import only itself and those before it.
CORE_LAYERS = [
    "limits",
    "runtime",
    "recipe",
    "readers",
    "encoders",
    "dataset",
    "search",
    "learning",
    "validation",
    "model",
    "scoring",
    "estimators",
    "config",
    "tasks",
    "project",
    "samples",
    "course",
    "render",
    "analysis",
    "cli",
]
SHELL_LAYERS = [
    "streamlit_adapter",
    "routes",
    "state",
    "server",
    "widgets",
    "views",
    "navigation",
    "main",
]
# The engine and the model's internals are reached only through `Analysis` and its task objects.
INTERNAL_PACKAGES = ("search", "learning", "model", "scoring", "validation", "readers")
INTERNAL_ATTRIBUTES = {"trainer", "_trainer", "get_engine", "point_targets"}


def get_module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {
    get_module_name(path): path.read_text("utf-8")
    for path in [ROOT / "app.py", *ROOT.glob("knn_core/**/*.py"), *ROOT.glob("pages/**/*.py")]
}
TREES = {name: ast.parse(source) for name, source in SOURCES.items()}


def select_modules(*prefixes):
    return [
        name
        for name in SOURCES
        if f"{name}.".startswith(tuple(f"{prefix}." for prefix in prefixes))
    ]


def walk_tree(node, include_type_only):
    is_type_only = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    if include_type_only or not is_type_only:
        yield node
        for child in ast.iter_child_nodes(node):
            yield from walk_tree(child, include_type_only)


def list_imports(module, include_type_only=True):
    """Return the imported modules, including those that a function imports lazily."""
    names = set()
    for node in walk_tree(TREES[module], include_type_only):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                member = f"{node.module}.{alias.name}"
                is_submodule = member in SOURCES or node.module == "streamlit"
                names.add(member if is_submodule else node.module)
    return names


def build_graph(get_node):
    graph = {}
    for module in SOURCES:
        imported_nodes = {get_node(name) for name in list_imports(module) if name in SOURCES}
        graph.setdefault(get_node(module), set()).update(imported_nodes - {get_node(module)})
    return graph


def test_modules_have_no_import_cycle():
    graph = build_graph(str)
    assert "knn_core.model.trainer" in graph["knn_core.analysis"]  # A lazy import is an edge.
    TopologicalSorter(graph).prepare()


def test_subpackages_have_no_import_cycle():
    for parent in ("knn_core.tasks", "knn_core.render", "knn_core.readers", "knn_core.search"):
        depth = parent.count(".") + 2
        graph = build_graph(lambda name, depth=depth: ".".join(name.split(".")[:depth]))
        sibling_graph = {
            node: edges for node, edges in graph.items() if node.startswith(f"{parent}.")
        }
        TopologicalSorter(sibling_graph).prepare()


@pytest.mark.parametrize(
    ("package", "layers"), [("knn_core", CORE_LAYERS), ("pages._shell", SHELL_LAYERS)]
)
def test_a_layer_imports_only_earlier_layers(package, layers):
    def get_layer(module):
        return module.removeprefix(f"{package}.").split(".")[0]

    modules = [module for module in select_modules(package) if module != package]
    assert set(map(get_layer, modules)) == set(layers)
    upward_imports = [
        (module, imported_module)
        for module in modules
        for imported_module in list_imports(module)
        if imported_module == package
        or (
            imported_module.startswith(f"{package}.")
            and layers.index(get_layer(imported_module)) > layers.index(get_layer(module))
        )
    ]
    assert upward_imports == []


def test_computation_imports_no_figures_and_only_the_launcher_imports_streamlit():
    def find_importers(*libraries):
        return {
            module
            for module in select_modules("knn_core")
            if any(name.split(".")[0] in libraries for name in list_imports(module))
        }

    assert find_importers("plotly", "jinja2") <= set(select_modules("knn_core.render"))
    assert find_importers("streamlit", "pages") == {"knn_core.cli.launch"}


def test_analysis_is_immutable_and_has_no_base_class():
    analysis = Analysis(ROOT / "data" / "wine.csv")
    fingerprint = analysis.resolved.fingerprint
    with pytest.raises(AttributeError):
        analysis.resolved = None
    analysis.evaluate()
    assert Analysis.__bases__ == (object,)
    assert analysis.change().resolved.fingerprint == fingerprint


def test_pages_and_commands_compute_only_through_analysis():
    forbidden_prefixes = (
        "sklearn.",
        "scipy.",
        "numpy.",
        *(f"knn_core.{package}." for package in INTERNAL_PACKAGES),
    )
    for module in select_modules("pages", "knn_core.cli"):
        imports = list_imports(module, include_type_only=False)
        if module == "knn_core.cli.launch":  # It validates the cluster address at start-up.
            imports.remove("knn_core.scoring.cluster")
        assert [name for name in imports if f"{name}.".startswith(forbidden_prefixes)] == [], module
        nodes = ast.walk(TREES[module])
        attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        assert not INTERNAL_ATTRIBUTES & attributes, module


def test_the_engine_is_private_to_the_model_and_scoring_layers():
    later_layers = [f"knn_core.{name}" for name in CORE_LAYERS[CORE_LAYERS.index("config") :]]
    for module in set(select_modules(*later_layers)) - set(select_modules("knn_core.tasks.sweep")):
        engine_modules = {name for name in list_imports(module) if ".search.engine." in name}
        assert engine_modules <= {"knn_core.search.engine.distance"}, module  # For `TIE_TOLERANCE`.
        assert "point_targets" not in SOURCES[module]


def test_only_the_executor_starts_threads():
    pattern = r"\b(Thread|ThreadPoolExecutor)\("
    modules = {module for module, source in SOURCES.items() if re.search(pattern, source)}
    assert modules == {"knn_core.runtime.executor"}


def test_only_the_adapter_imports_streamlit_internals():
    modules = {
        module
        for module in select_modules("pages")
        if any(name.startswith("streamlit.") for name in list_imports(module))
    }
    assert modules == {"pages._shell.streamlit_adapter"}


def test_no_module_suppresses_warnings_and_only_cli_modules_contain_flags():
    flag_modules = {*select_modules("knn_core.cli"), "knn_core.render.messages.controls"}
    for module, source in SOURCES.items():
        assert "catch_warnings" not in source, module
        assert module in flag_modules or not re.search(r"[ (\"']--[a-z]", source), module


def test_every_diagnostic_has_a_message():
    codes = {
        constant.value
        for tree in TREES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("create_diagnostic", "self._add_diagnostic")
        for constant in ast.walk(node.args[0])
        if isinstance(constant, ast.Constant) and isinstance(constant.value, str)
    }
    assert len(codes) > 30
    assert codes <= set(MESSAGE_TEMPLATES)


@pytest.mark.parametrize(
    ("modules", "statement", "slow_libraries"),
    [
        (["knn_core.cli"], "pass", ["pandas", "sklearn", "numba"]),
        (
            [
                *list_imports("pages.data", include_type_only=False),
                *list_imports("pages._shell.navigation", include_type_only=False),
            ],
            "knn_core.load_project('tests/project/released/version-1-learned.knnlab')"
            ".change(seed=1).overview.get_diagnostics()",
            ["sklearn", "numba"],
        ),
    ],
    ids=["command line", "data page"],
)
def test_start_up_imports_no_slow_library(modules, statement, slow_libraries):
    script = (
        f"import sys, {', '.join(sorted(modules))}; {statement}; "
        f"print(sorted(set({slow_libraries}) & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"[]"


def test_every_imported_package_is_declared_with_a_lower_bound():
    def normalize_name(name):
        return name.lower().replace("_", "-")

    requirements = re.findall(r"^([\w-]+)>=", (ROOT / "requirements.txt").read_text(), re.M)
    declared_distributions = set(map(normalize_name, requirements))
    imported_packages = {
        name.partition(".")[0] for module in SOURCES for name in list_imports(module)
    }
    # `dask` and `distributed` are optional dependencies.
    imported_packages -= {*sys.stdlib_module_names, "knn_core", "pages", "dask", "distributed"}
    distributions_by_package = packages_distributions()
    assert [
        package
        for package in imported_packages
        if declared_distributions.isdisjoint(map(normalize_name, distributions_by_package[package]))
    ] == []
