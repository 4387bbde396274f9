"""One set of settings for a laptop and a server. docs/running.md lists the environment variables."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from fechner.home import home_folder, secret_key

FECHNER_HOME = home_folder()
IMAGE_STORE = FECHNER_HOME / "images"
DATASETS = FECHNER_HOME / "datasets"
UPLOADS = FECHNER_HOME / "uploads"
SWEEPS = FECHNER_HOME / "sweeps"
PICTURE_CACHE = FECHNER_HOME / "cache" / "pictures"
DECODED_CACHE = FECHNER_HOME / "cache" / "decoded"

# A wheel holds templates/ and static/ inside this package; a checkout, at its top.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "static").is_dir() else _package.parents[1]

HOST = os.environ.get("FECHNER_HOST") or "127.0.0.1"
_port = os.environ.get("FECHNER_PORT") or "8000"
if not (_port.isdecimal() and 0 < int(_port) < 65536):
    raise ImproperlyConfigured(f"FECHNER_PORT must be a number from 1 to 65535, not {_port!r}")
PORT = int(_port)
LOCAL_URL = f"http://{'127.0.0.1' if HOST in ('0.0.0.0', '::') else f'[{HOST}]' if ':' in HOST else HOST}:{PORT}"
PUBLIC_URL = (os.environ.get("FECHNER_URL") or LOCAL_URL).rstrip("/")
_public = urlsplit(PUBLIC_URL)
if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
    raise ImproperlyConfigured(f"FECHNER_URL must look like https://lab.example.org, not {PUBLIC_URL!r}")

PROLIFIC_URL = (os.environ.get("FECHNER_PROLIFIC_URL") or "https://api.prolific.com").rstrip("/")

DEBUG = False
SECRET_KEY = secret_key(FECHNER_HOME)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", HOST, _public.hostname]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "ninja",  # so that the API's page takes its scripts from this server
    "experiments.projects",
    "experiments.studies",
    "experiments.payments",
    "training.runs",
    "fechner",
    "fechner.dashboard",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "fechner.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "overview"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
NINJA_PAGINATION_MAX_LIMIT = 1000
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

_database: dict[str, Any]
if _database_url := os.environ.get("FECHNER_DATABASE_URL"):
    if not _database_url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("FECHNER_DATABASE_URL must start with postgresql://")
    _database = dict(dj_database_url.parse(_database_url))
    _database.setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 20}
else:
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": FECHNER_HOME / "fechner.sqlite3",
        "OPTIONS": {
            # FULL: an acknowledged trial survives a power cut. IMMEDIATE: writers wait, and do not fail.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
        },
    }
DATABASES = {"default": _database}

CELERY_BROKER_URL = os.environ.get("FECHNER_BROKER_URL") or f"sqla+sqlite:///{FECHNER_HOME / 'broker.sqlite3'}"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None

# With DEBUG off, Django would otherwise keep errors to itself.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
