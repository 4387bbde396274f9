"""The files that let other tools read a dataset, and the formats that it converts to."""
