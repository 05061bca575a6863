"""`lanewise optimize SCRIPT --kernel NAME`: from a script's launches to a problem, and back.

`prepare` runs the script and records the launches. Its assignment and its start make an ordinary
campaign. `conclude` turns that campaign's best candidate into a patch, and times the script.
"""

from lanewise.agent.scripts.sessions import LOADER, conclude, prepare

__all__ = ["LOADER", "conclude", "prepare"]
