"""Where the usage went: `findings.investigate` works it out, `verdict` words it and `page` draws it."""
