"""Tables as users save them: CSV, TSV, TXT, XLSX, JSON, JSON Lines and Parquet."""

from pancasila.tables.read import TableSource, read_table, source_name
from pancasila.tables.table import Row, Table
from pancasila.tables.write import spreadsheet_text, write_table

__all__ = [
    "Row",
    "Table",
    "TableSource",
    "read_table",
    "source_name",
    "spreadsheet_text",
    "write_table",
]
