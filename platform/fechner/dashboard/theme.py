"""Settings of the admin theme."""

from django.urls import reverse_lazy

_BLUE = {50: 97, 100: 93, 200: 88, 300: 80, 400: 70, 500: 58, 600: 49, 700: 43, 800: 37, 900: 32, 950: 25}
_PAGES = [
    ("Overview", "home", "index"),
    ("Studies", "visibility", "studies_study_changelist"),
    ("Sessions", "group", "studies_session_changelist"),
    ("Datasets", "database", "runs_dataset_changelist"),
    ("Training", "monitoring", "runs_sweep_changelist"),
    ("Accounts", "key", "auth_user_changelist"),
]

UNFOLD = {
    "SITE_TITLE": "Fechner",
    "SITE_HEADER": "Fechner",
    "SITE_SYMBOL": "visibility",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "href": "data:,"}],
    "SHOW_HISTORY": False,
    "STYLES": ["/static/dashboard/dashboard.css"],
    "DASHBOARD_CALLBACK": "fechner.dashboard.overview.add_overview",
    "COLORS": {
        "primary": {
            str(weight): f"oklch({lightness}% {min(0.14, (100 - lightness) / 200):.3f} 253)"
            for weight, lightness in _BLUE.items()
        }
    },
    "SIDEBAR": {
        "navigation": [
            {
                "items": [
                    {"title": title, "icon": icon, "link": reverse_lazy(f"admin:{name}")}
                    for title, icon, name in _PAGES
                ]
            }
        ]
    },
}
