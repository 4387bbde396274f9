"""One experiment file, from images to a report."""
