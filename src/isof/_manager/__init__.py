"""The served manager: HTTPS, access control, discovery, metrics and the dashboard."""

import os

# FastAPI imports OpenTelemetry, which at once loads the plug-ins that these name, or fails.
for _name in ("OTEL_PROPAGATORS", "OTEL_PYTHON_CONTEXT"):
    os.environ.pop(_name, None)
