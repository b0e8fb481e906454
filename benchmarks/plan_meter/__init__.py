"""Weights, the fit and automatic rotation, tried on real call sequences under a simulated meter."""
