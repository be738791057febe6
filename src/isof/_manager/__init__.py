"""The served manager: HTTPS, access control, discovery, metrics and the dashboard."""
