"""The plugin that runs inside Claude Code. `files/` is installed as it is."""

PLUGIN_FOLDER = "skills/pitboard"  # under a home
COMMAND_FILE = "bridge.json"
# The plugin sets this to Claude Code's pid while its bridge takes the hooks' events, and to SILENT while it fails to.
SERVED_VARIABLE = "PITBOARD_SERVED"
SILENT = "silent:"  # The pid follows.
