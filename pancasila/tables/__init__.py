"""Tables as users save them: CSV, TSV, TXT, XLSX, JSON, JSON Lines and Parquet."""

from pancasila.tables.read import read_table
from pancasila.tables.table import Row, Table
from pancasila.tables.write import spreadsheet_text, write_table

__all__ = ["Row", "Table", "read_table", "spreadsheet_text", "write_table"]
