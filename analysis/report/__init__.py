"""The report as files: the page, its tables and its figures."""
