import gc
import os
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from experiments.studies.glyphs import draw_alphabet
from tests.support.programs import missing

ON_POSTGRESQL = bool(os.environ.get("FECHNER_TEST_POSTGRESQL"))
gc.set_threshold(50_000)  # as the commands do
# The models are tiny, and two workers share the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """On PostgreSQL, only the tests that use this process's database run again, and of those not the browser's."""
    if ON_POSTGRESQL:
        items[:] = [item for item in items if uses_database(item) and "browser" not in item.fixturenames]


def uses_database(item):
    return item.get_closest_marker("django_db") or {"db", "transactional_db"} & {*item.fixturenames}


if ON_POSTGRESQL:

    @pytest.fixture(scope="session")
    def django_db_modify_db_settings():
        from django.conf import settings

        from tests.support.servers import Postgres, open_folder

        port = settings.DATABASES["default"]["PORT"]
        with open_folder() as folder, Postgres(folder, folder / "log", port, ["-c", "fsync=off"]):
            yield

    @pytest.fixture(scope="session")
    def django_db_keepdb():
        return True  # it goes with its server


@pytest.fixture(scope="session")
def glyphs(tmp_path_factory):
    """Eight classes of ten images."""
    folder = tmp_path_factory.mktemp("glyphs")
    draw_alphabet(folder, letters=8, drawings=10, seed=7)
    return folder


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("FECHNER_TEST_DATA")
    if not folder:
        missing("real data is missing: set FECHNER_TEST_DATA to the folder described in docs/development.md")
    return Path(folder)


@pytest.fixture
def site(transactional_db, settings):
    """The real web application, on a thread of this process, so that tests can look at its database."""
    from fechner.web_server import serving  # the engine's tests also run where there is no Django

    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings.PUBLIC_URL = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with serving(listener):
            yield settings.PUBLIC_URL


@pytest.fixture
def prolific(settings, monkeypatch):
    from tests.support.prolific import FakeProlific

    monkeypatch.setattr("experiments.payments.prolific.client.FIRST_PAUSE_S", 0.001)
    monkeypatch.setattr("experiments.payments.prolific.client.TIMEOUT_S", 0.5)
    with FakeProlific() as fake:
        settings.PROLIFIC_URL = fake.url
        yield fake
