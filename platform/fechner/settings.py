"""One set of settings for a laptop and a server. docs/running.md lists the environment variables."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from fechner import environment
from fechner.home import home_folder, secret_key

FECHNER_HOME = home_folder()
IMAGE_STORE = FECHNER_HOME / "images"
DATASETS = FECHNER_HOME / "datasets"
UPLOADS = FECHNER_HOME / "uploads"
SWEEPS = FECHNER_HOME / "sweeps"
CACHE = FECHNER_HOME / "cache"
PICTURE_CACHE, DECODED_CACHE, TABLES_CACHE = CACHE / "pictures", CACHE / "decoded", CACHE / "tables"

# A wheel holds templates/ and static/ inside this package; a checkout, at its top.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "static").is_dir() else _package.parents[1]

HOST = os.environ.get("FECHNER_HOST") or "127.0.0.1"
PORT = int(environment.number("FECHNER_PORT", 8000, 1, 65535, whole=True))
LOCAL_URL = f"http://{'127.0.0.1' if HOST in ('0.0.0.0', '::') else f'[{HOST}]' if ':' in HOST else HOST}:{PORT}"
PUBLIC_URL = (os.environ.get("FECHNER_URL") or LOCAL_URL).rstrip("/")
_public = urlsplit(PUBLIC_URL)
if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
    raise ImproperlyConfigured(f"FECHNER_URL must look like https://lab.example.org, not {PUBLIC_URL!r}")

PROLIFIC_URL = (os.environ.get("FECHNER_PROLIFIC_URL") or "https://api.prolific.com").rstrip("/")

WEB_PROCESSES = int(environment.number("FECHNER_WEB_PROCESSES", 1, 1, 64, whole=True))
JOBS = environment.choices("FECHNER_JOBS", ("exports", "training"))
LOST_AFTER_S = environment.number("FECHNER_LOST_AFTER_S", 30, 3, 3600)
CACHE_BYTES = 10**9 * environment.number("FECHNER_CACHE_GB", 20, 0, 100_000)
STORAGE_URL = environment.address("FECHNER_STORAGE_URL", ("s3://",), "storages")
if "@" in STORAGE_URL or (STORAGE_URL and not urlsplit(STORAGE_URL).netloc):
    raise ImproperlyConfigured("FECHNER_STORAGE_URL must look like s3://bucket/prefix; keys go in AWS_ variables")

DEBUG = False
HAS_GIVEN_SECRET = bool(os.environ.get("FECHNER_SECRET_KEY"))
SECRET_KEY = environment.secret("FECHNER_SECRET_KEY", 50) or secret_key(FECHNER_HOME)
ADMIN_PASSWORD = environment.secret("FECHNER_ADMIN_PASSWORD", 12)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", HOST, _public.hostname]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL, LOCAL_URL, f"http://localhost:{PORT}"]
PROXY_IPS = os.environ.get("FECHNER_PROXY_IPS") or "127.0.0.1,::1"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _public.scheme == "https"
# Under the year that browsers' built-in list asks for, so that nobody can enter a lab's domain there for good.
SECURE_HSTS_SECONDS = 180 * 86400 if SECURE_SSL_REDIRECT else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = SECURE_SSL_REDIRECT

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
    "fechner.responses.content_security",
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
if DATABASE_URL := environment.address("FECHNER_DATABASE_URL", ("postgresql://", "postgres://"), "psycopg"):
    try:
        _database = dict(dj_database_url.parse(DATABASE_URL, conn_health_checks=True))
    except ValueError:
        raise ImproperlyConfigured("FECHNER_DATABASE_URL cannot be read; percent-encode its password") from None
    # Waits are short, and attempts start afresh, so that all recovers within seconds of the server's return.
    _pool = {"min_size": 1, "max_size": 20, "timeout": 5, "reconnect_timeout": 2, "max_idle": 60}
    _patience = {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 20}
    _database["OPTIONS"] = _patience | _database.get("OPTIONS", {}) | {"pool": _pool}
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
if CELERY_BROKER_URL.startswith(("redis://", "rediss://")):
    _redis = {"address": environment.address("FECHNER_BROKER_URL", ("redis",), "channels_redis")}
    _timeouts = {"socket_connect_timeout": 2, "socket_timeout": 15}  # the layer itself blocks for 5 s
    CHANNEL_LAYERS = {
        "default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": {"hosts": [_redis | _timeouts]}}
    }
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False

# With DEBUG off, Django would otherwise keep errors to itself.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "experiments.hosting.redaction.RedactingFormatter",
            "format": "%(asctime)s %(levelname)s %(name)s: %(message)s",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "psycopg.pool": {"level": "ERROR"}},
}
