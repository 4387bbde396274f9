"""The REST API. Each operation finds its record by the pages' rules, and calls the function that they call."""
