"""Entry point of the dashboard: `streamlit run app.py`, or `knn-lab`."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from pages._shell.server.hosting import lifespan
from pages._shell.server.visitor_cookie import VisitorCookieMiddleware

# Without `st.App`, Streamlit would skip this file if the first request is for a page, e.g. /sweep.
app = st.App(
    Path(__file__).resolve().parent / "pages" / "_shell" / "main.py",
    lifespan=lifespan,
    middleware=[Middleware(VisitorCookieMiddleware)],
)
