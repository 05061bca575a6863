# The simulator has been tested on x86-64 only, so Apple silicon emulates that.
FROM --platform=linux/amd64 python:3.11-bookworm
