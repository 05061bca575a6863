"""Profiles a torch model, tries changes to it one at a time, and keeps those that help."""
