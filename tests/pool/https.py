"""A manager's API as a client other than ISOF's own meets it."""

import http.client
import ssl
from contextlib import closing, contextmanager

from isof._pool.access import read_access_file


@contextmanager
def https(served, access_file=None):
    """Gives a function that makes one call as any HTTP client would: its status and its body."""
    trust = ssl.create_default_context(cafile=served.admin_file.with_name("certificate.pem"))
    token = {}
    if access_file:
        token = {"Authorization": f"Bearer {read_access_file(access_file).token}"}
    with closing(http.client.HTTPSConnection(served.address, context=trust)) as connection:

        def call(method, path, body=None, **headers):
            connection.request(
                method, path, body, token | {"Content-Type": "application/json"} | headers
            )
            response = connection.getresponse()
            return response.status, response.read().decode()

        yield call
