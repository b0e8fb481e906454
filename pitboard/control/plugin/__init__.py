"""What the rest of control/ knows of a plugin: whether it is alive, and the messages that it takes."""
