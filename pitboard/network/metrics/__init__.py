"""This machine's figures, for Prometheus and OpenTelemetry."""
