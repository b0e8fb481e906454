"""Values in, lines of styled text out. Colours are the ANSI names, which a theme or the terminal fills in."""
