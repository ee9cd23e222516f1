"""Prefect's environment. Import this before Prefect."""

import os

# Our users hold patient data: unless they have chosen otherwise, Prefect reports nothing to its makers.
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")
