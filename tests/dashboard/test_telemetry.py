"""FastAPI's telemetry stays off, whatever the environment asks for."""

import textwrap
from contextlib import closing

from harness.pools import ServedPool

from .web import fetch

# Installed as OpenTelemetry's provider of traces, metrics and logs. It notes that it was loaded.
SPY = """
    import pathlib

    def provider():
        pathlib.Path(__file__).with_name("loaded").touch()
        raise RuntimeError("telemetry is on")
"""


def test_no_provider_is_loaded(tmp_path, monkeypatch):
    (tmp_path / "spy.py").write_text(textwrap.dedent(SPY))
    package = tmp_path / "spy-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: spy\nVersion: 1\n")
    kinds = ["tracer", "meter", "logger"]
    (package / "entry_points.txt").write_text(
        "".join(f"[opentelemetry_{kind}_provider]\nspy = spy:provider\n" for kind in kinds)
    )
    variables = {
        "PYTHONPATH": str(tmp_path),
        "OTEL_PROPAGATORS": "xray",  # Not installed, which would stop the import of FastAPI.
        "FASTAPI_OTEL_AUTO_CONFIGURE": "true",
        **{f"OTEL_PYTHON_{kind.upper()}_PROVIDER": "spy" for kind in kinds},
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    with closing(ServedPool(tmp_path)) as served:
        assert fetch(served, "/v1/overview", served.admin_file).status == 200
        assert fetch(served, "/v1/nodes", served.admin_file, "POST", {"key": "x"}).status == 422
    assert not (tmp_path / "loaded").exists()
