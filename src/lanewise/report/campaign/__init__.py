"""A campaign as JSON, as terminal text and as a page."""
