"""The real settings, in a home folder that is thrown away."""

import atexit
import os
import shutil
import tempfile

os.environ["FECHNER_HOME"] = tempfile.mkdtemp(prefix="fechner-tests-")
atexit.register(shutil.rmtree, os.environ["FECHNER_HOME"], ignore_errors=True)
for name in ("FECHNER_URL", "FECHNER_HOST", "FECHNER_PORT", "FECHNER_DATABASE_URL", "FECHNER_BROKER_URL"):
    os.environ.pop(name, None)

# No test may reach the real service.
os.environ["FECHNER_PROLIFIC_URL"] = "http://127.0.0.1:9"
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"

from fechner.settings import *  # noqa: E402, F403
from fechner.settings import DATABASES, FECHNER_HOME  # noqa: E402

# A file, not memory, so that threads lock each other as they do in use.
DATABASES["default"]["TEST"] = {"NAME": FECHNER_HOME / "test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
