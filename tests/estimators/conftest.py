import pytest
from sklearn.model_selection import GridSearchCV


@pytest.fixture
def fit_without_fallback(monkeypatch):
    """Return a function that fits a search, and fails if that calls `GridSearchCV.fit`."""

    def fit_search(search, *data, **params):
        with monkeypatch.context() as patch:
            patch.setattr(GridSearchCV, "fit", lambda *_, **__: pytest.fail("Used the fallback."))
            return search.fit(*data, **params)

    return fit_search
