import pytest

import ingot
import models


@pytest.fixture
def dense(tmp_path):
    return models.Dense(tmp_path)


@pytest.fixture
def compilations(monkeypatch):
    """Grows by one item for each network that is compiled."""
    seen = []
    original = ingot._model.Network
    monkeypatch.setattr(ingot._model, "Network", lambda *a: seen.append(None) or original(*a))
    return seen
