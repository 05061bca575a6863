"""Proposes, judges, records and repeats. Only the judge writes numbers."""
