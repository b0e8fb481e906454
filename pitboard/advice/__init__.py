"""The short answer of `why`, and its actions: `finding` ranks them, and `changes` makes them and takes them back."""
