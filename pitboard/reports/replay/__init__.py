"""What rotating would have saved: `outcomes.replay` runs each policy through `simulation`, and `page` draws it."""
