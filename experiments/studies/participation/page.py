"""The one page on which a participant does the whole study."""

from functools import lru_cache

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from experiments.studies.models import Study

RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; base-uri 'none'; frame-ancestors 'none'",
    # An isolated page gets the browser's finest clock.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}


@require_safe
@never_cache
def take_part(request: HttpRequest, slug: str) -> HttpResponse:
    return HttpResponse(_page(slug), headers=HEADERS)


@lru_cache(maxsize=256)
def _page(slug: str) -> str:
    """The same for everybody, and for ever."""
    task = get_object_or_404(Study, slug=slug, simulated=False, pool_size__gt=0).task
    context = {
        "language": task.language,
        "direction": "rtl" if task.language.partition("-")[0].lower() in RIGHT_TO_LEFT else "ltr",
        "study": {"slug": slug, "wording": task.words, "idParameters": task.id_parameters},
    }
    return render_to_string("participant.html", context)
