"""A benchmark's result as text, JSON, a record, ENV and RESULT lines, and a page."""
