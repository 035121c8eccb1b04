"""The script that Streamlit executes on every rerun."""

from pages._shell.server.hosting import initialize_app

initialize_app()

# Imported after `initialize_app`, whose lock serializes the first import of the dashboard.
from pages._shell.navigation import render_page  # noqa: E402

render_page()
