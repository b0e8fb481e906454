"""What usage costs and where it is heading: prices, budgets and plan meters. Pure functions."""
