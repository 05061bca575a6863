"""The proposer that needs no key and no network: a search over the numbers in a kernel's source."""
