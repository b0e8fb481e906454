"""The plugin that runs inside Claude Code. `files/` is installed as it is."""

PLUGIN_FOLDER = "skills/pitboard"  # under a home
COMMAND_FILE = "bridge.json"
