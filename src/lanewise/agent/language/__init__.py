"""The proposer that asks a language model: its settings, clients, prompts and replies."""
