"""Keeping secrets and participants' tokens out of logs and stored errors."""

import logging
import os
import re
from urllib.parse import unquote, urlsplit

from django.conf import settings

HIDDEN = "[hidden]"
SECRET_VARIABLES = ("FECHNER_ADMIN_PASSWORD", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN")
# A shorter password, such as "lab", is also a word of ordinary messages. In an address, it is hidden all the same.
SHORTEST_SECRET = 8
PATTERNS = re.compile(
    r"""
      \b\d+-[0-9a-f]{16}\.[\w-]{43}    # a participant's token
    | \bfechner_[\w-]{43}              # an API token
    | \beyJ[\w-]+\.[\w-]+\.[\w-]+      # Prolific's signed link
    | (?<=://)[^/@\s]*:[^/\s]*(?=@)    # a password in an address
    | (?<=/\?)[^\s'"]+                 # a link's query, which holds recruiter IDs
    | (?<=\)=\().*(?=\)\ already)      # the values that PostgreSQL quotes
    | (?<=Failing\ row\ contains\ ).*
    """,
    re.VERBOSE,
)


def redacted(text: str) -> str:
    passwords = [urlsplit(url).password or "" for url in (settings.DATABASE_URL, settings.CELERY_BROKER_URL)]
    secrets = [settings.SECRET_KEY, *map(unquote, passwords), *(os.environ.get(name, "") for name in SECRET_VARIABLES)]
    for secret in secrets:
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return PATTERNS.sub(HIDDEN, text)


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))
