"""A model's profile and attempts, as text, as JSON and as a page."""
