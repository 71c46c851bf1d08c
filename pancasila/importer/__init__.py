"""Anyone's table of questions and votes, to our dataset format."""

from pancasila.importer.convert import Imported, import_dataset
from pancasila.importer.layout import Layout

__all__ = ["Imported", "Layout", "import_dataset"]
