"""The dashboard in a real browser, the metrics, and the API's description."""
