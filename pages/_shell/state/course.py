"""Progress through the course. It is stored in the view state, so the analysis is unaffected."""

from typing import Any

from knn_core.analysis import Analysis
from knn_core.config import edits
from knn_core.course import COURSE_STEPS, CourseStep
from pages._shell.state.loading import create_sample_analysis
from pages._shell.state.workspace import Workspace


def get_current_step(workspace: Workspace) -> tuple[int, CourseStep, Analysis]:
    """Return the 1-based step number, the step and its analysis."""
    step_number = min(max(workspace.view.class_step, 1), len(COURSE_STEPS))
    step = COURSE_STEPS[step_number - 1]
    if step.sample_name not in workspace.course_samples:
        workspace.course_samples[step.sample_name] = create_sample_analysis(step.sample_name)
    analysis = workspace.course_samples[step.sample_name]
    recipe = workspace.view.class_recipe or analysis.recipe.change(**step.parameters)
    return step_number, step, analysis.edit(edits.replace_recipe, recipe)


def go_to_step(workspace: Workspace, step_number: int) -> None:
    """Open a step with its default recipe. An out-of-range `step_number` is ignored."""
    if 1 <= step_number <= len(COURSE_STEPS):
        step = COURSE_STEPS[step_number - 1]
        workspace.update_view(
            class_step=step_number, class_recipe=None, query_point=step.query_point
        )


def update_step_recipe(workspace: Workspace, **parameters: Any) -> None:
    _, _, analysis = get_current_step(workspace)
    workspace.update_view(class_recipe=analysis.change(**parameters).recipe)
