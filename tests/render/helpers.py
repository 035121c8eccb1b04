"""Helpers for the tests of the renderers."""

from html.parser import HTMLParser

from knn_core.render.report import render_report


class ParsedReport(HTMLParser):
    """The tags, the text outside scripts, and the figures' JSON of an analysis's report."""

    def __init__(self, analysis, with_rows=False):
        super().__init__()
        self.tags = []
        self.text = ""
        self.figure_json = ""
        self.list_items = []
        self.feed(render_report(analysis.summarize(), with_rows))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.figure_json += dict(attrs).get("data-figure", "")

    def handle_data(self, data):
        if self.lasttag != "script":
            self.text += data
        if self.lasttag == "li" and data.strip():
            self.list_items.append(data)
