"""Static files, straight from where they are installed, so that there is no collecting step."""

import os
from typing import Any

from django.contrib.staticfiles import finders
from django.core.exceptions import SuspiciousFileOperation
from starlette.responses import Response
from starlette.staticfiles import StaticFiles


class InstalledFiles(StaticFiles):
    def lookup_path(self, path: str) -> tuple[str, os.stat_result | None]:
        try:
            found = finders.find(path)
        except SuspiciousFileOperation:
            found = None
        return (found, os.stat(found)) if found else ("", None)  # noqa: PTH116

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        # After an upgrade, no browser may mix old scripts with new.
        response.headers["cache-control"] = "no-cache"
        response.headers["x-content-type-options"] = "nosniff"
        return response
