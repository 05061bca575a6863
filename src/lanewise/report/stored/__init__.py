"""Stored runs as terminal text, JSON, CSV and Markdown."""
