"""URL queries that reproduce a course step, or a sample with its recipe, bookmarks and view.

A link never contains uploaded data.
"""

import json
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from knn_core.config import edits
from knn_core.project.migrations import migrate_bookmarks, migrate_link_recipe, migrate_view
from knn_core.recipe.bookmarks import Bookmarks
from knn_core.recipe.frozen_config import FrozenConfig
from knn_core.recipe.grid import GridParts
from knn_core.recipe.recipe import Recipe
from knn_core.runtime.errors import InputError
from pages._shell.state.engine import wait_for_engine
from pages._shell.state.loading import create_sample_analysis
from pages._shell.state.view_state import ViewState
from pages._shell.state.workspace import Workspace

# A course link omits the other view fields, which can contain an upload's column names.
_COURSE_VIEW_FIELDS = ("presenting", "query_point", "class_step", "class_recipe")


class LinkState(FrozenConfig, frozen=True):
    recipe: Recipe
    bookmarks: Bookmarks
    view: ViewState
    sweep: GridParts | None = None  # The grid of the last sweep, rerun when the link is opened.
    is_auto: bool = False  # Whether that sweep was an Auto-tune.


def build_course_query(workspace: Workspace) -> str:
    course_view = ViewState(**_get_course_fields(workspace.view))
    return urlencode({"class": course_view.to_json()})


def _get_course_fields(view: ViewState) -> dict[str, Any]:
    return {name: getattr(view, name) for name in _COURSE_VIEW_FIELDS}


def build_link_query(workspace: Workspace) -> str | None:
    """Return None for an upload, or for a split that was transferred from another file."""
    analysis = workspace.analysis
    if not workspace.sample_name or edits.export_split(analysis.resolved):
        return None
    link = LinkState(analysis.recipe, analysis.bookmarks, workspace.view)
    if sweep := analysis.last_sweep:
        link = link.change(sweep=sweep.grid, is_auto=sweep.brier_scores is not None)
    return urlencode({"sample": workspace.sample_name, "state": link.to_json()})


def apply_link(workspace: Workspace, query: dict[str, str]) -> None:
    """Load the state in `query`. If it is malformed, raise `InputError` and change nothing."""
    link = None
    view = workspace.view
    try:
        if "class" in query:
            course_view = ViewState.from_dict(migrate_view(json.loads(query["class"])))
            workspace.view = view.change(**_get_course_fields(course_view))
            return
        analysis = create_sample_analysis(query["sample"])
        if "state" in query:
            link = _parse_link_state(json.loads(query["state"]))
            inputs = replace(analysis.resolved.inputs, recipe=link.recipe, bookmarks=link.bookmarks)
            analysis = analysis.edit(edits.replace_inputs, inputs)
            view = link.view
    except KeyError, TypeError, ValueError, AttributeError, RecursionError:
        raise InputError("This link is incomplete or damaged. Ask for it again.") from None
    if link and link.sweep:
        wait_for_engine()
        analysis.sweep(link.sweep, auto=link.is_auto)

    # Suspend autosave, so that an unedited sample does not become the visitor's latest autosave.
    on_change = workspace.on_change
    workspace.on_change = None
    workspace.view = view
    workspace.load_analysis(analysis)
    workspace.on_change = on_change


def _parse_link_state(state: dict[str, Any]) -> LinkState:
    if "experiment" in state:  # The link format of the first release.
        return LinkState(migrate_link_recipe(state), Bookmarks(), ViewState())
    migrate_bookmarks(state["bookmarks"])
    return LinkState.from_dict(state | {"view": migrate_view(state["view"])})
