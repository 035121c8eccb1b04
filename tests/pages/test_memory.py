import weakref

from knn_core.dataset.sources import File
from knn_core.samples import get_sample_path
from pages._shell.routes import PAGE_TITLES
from pages._shell.server.workspace_registry import collect_garbage, evict_all_workspaces
from pages._shell.state.loading import open_file
from tests.pages.helpers import get_page_text, get_workspace, run_sweep


def test_table_is_freed_after_replacement_or_workspace_eviction(app):
    workspace = get_workspace(app)
    table_references = []
    for sample_name in ("wine", "penguins"):
        open_file(workspace, File(sample_name, get_sample_path(sample_name).read_bytes()))
        table_references.append(weakref.ref(workspace.analysis.table))
        run_sweep(app, workspace)
        for title in PAGE_TITLES:
            get_page_text(app, workspace, title.lower())
    workspace.update_recipe(gaps=["Dream"])  # A new missing-value marker reloads the table.
    table_references.append(weakref.ref(workspace.analysis.table))
    app.switch_page("../data.py").run()
    collect_garbage()
    assert [reference() is None for reference in table_references] == [True, True, False]

    del workspace
    evict_all_workspaces()
    collect_garbage()
    assert table_references[-1]() is None
