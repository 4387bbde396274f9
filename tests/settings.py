"""The real settings, in a home folder that is thrown away."""

import atexit
import os
import shutil
import tempfile

from tests.support.programs import free_port

os.environ["FECHNER_HOME"] = tempfile.mkdtemp(prefix="fechner-tests-")
atexit.register(shutil.rmtree, os.environ["FECHNER_HOME"], ignore_errors=True)
KEPT = ("FECHNER_HOME", "FECHNER_TEST_", "FECHNER_CHROMIUM", "FECHNER_SCREENSHOTS")
for name in [name for name in os.environ if name.startswith(("FECHNER_", "AWS_")) and not name.startswith(KEPT)]:
    del os.environ[name]
if os.environ.get("FECHNER_TEST_POSTGRESQL"):  # conftest.py starts it there
    os.environ["FECHNER_DATABASE_URL"] = f"postgresql://fechner@127.0.0.1:{free_port()}/postgres"

# No test may reach the real service.
os.environ["FECHNER_PROLIFIC_URL"] = "http://127.0.0.1:9"
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"

from fechner.settings import *  # noqa: E402, F403
from fechner.settings import DATABASES, FECHNER_HOME  # noqa: E402

# Commands that a test starts have databases of their own.
if not os.environ.pop("FECHNER_DATABASE_URL", None):
    # A file, not memory, so that threads lock each other as they do in use.
    DATABASES["default"]["TEST"] = {"NAME": FECHNER_HOME / "test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
