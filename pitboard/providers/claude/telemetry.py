"""The environment that points Claude Code at the receiver."""

from collections.abc import Mapping

from pitboard.support.config import Config


def environment(config: Config) -> dict[str, str]:
    """Log events only, as JSON, which needs no extra package."""
    return {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{config.otel.port}",
    }


def existing_exporter(env: Mapping[str, object]) -> str:
    """The name of a variable that already steers telemetry, or "". Never its value, which may hold a secret."""
    for name, value in sorted(env.items()):
        if name in ("OTEL_METRICS_EXPORTER", "OTEL_TRACES_EXPORTER") and value not in ("", "none"):
            return name
        if (name == "OTEL_LOGS_EXPORTER" or name.startswith("OTEL_EXPORTER_")) and value != "":
            return name
    return ""
