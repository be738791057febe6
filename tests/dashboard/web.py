"""Plain HTTPS calls to a served pool, as a scraper or a script makes them."""

import http.client
import json
import ssl
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families


def token_of(access_file):
    return json.loads(access_file.read_text())["token"]


def fetch(served, path, access_file=None, method="GET", body=None):
    """The response, with its `text`. It trusts the manager's certificate as Prometheus would."""
    tls = ssl.create_default_context(cafile=served.admin_file.with_name("certificate.pem"))
    headers = {"Content-Type": "application/json"}
    if access_file:
        headers["Authorization"] = f"Bearer {token_of(access_file)}"
    with closing(http.client.HTTPSConnection(served.address, timeout=30, context=tls)) as link:
        link.request(method, path, None if body is None else json.dumps(body), headers)
        response = link.getresponse()
        response.text = response.read().decode()
    return response


class Scrape:
    def __init__(self, text):
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    @classmethod
    def of(cls, served):
        return cls(fetch(served, "/metrics", served.admin_file).text)

    def __call__(self, metric, **labels):
        """The value of the one series with these labels, or None."""
        values = [
            sample.value
            for sample in self.samples
            if sample.name == metric and labels.items() <= sample.labels.items()
        ]
        assert len(values) <= 1
        return values[0] if values else None
