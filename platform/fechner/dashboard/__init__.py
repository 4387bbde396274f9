"""All that researchers see. It builds on Django's admin, which brings login, permissions, lists and search."""
