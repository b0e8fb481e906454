"""Writing events as rows, so that each counts once however often and in whatever order it arrives."""
