"""Probes collect facts, rules turn facts into diagnoses, and trials launch real kernels."""
