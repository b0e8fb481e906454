"""The coding tools. Each has a package here, and the rest of Pitboard reaches it only through interface.py."""
