"""The sections of the report. Each turns the results into tables, tests and findings."""
