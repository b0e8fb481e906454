"""What Textual's own widgets need in order to fit the monitor, and the one widget that draws lines by hand."""
