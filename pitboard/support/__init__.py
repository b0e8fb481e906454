"""What every layer uses: paths, the config, state files, text, masking and errors."""
