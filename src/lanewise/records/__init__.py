"""Every run, kept in one SQLite file."""

from lanewise.records.keeping import file_hashes, keep

__all__ = ["file_hashes", "keep"]
