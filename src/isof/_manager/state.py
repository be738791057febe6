"""The manager's folder: its lock, its certificate, its database and the admin's access file."""

import datetime
import fcntl
import hashlib
import ipaddress
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .._errors import PoolError
from .._pool.access import Access, read_access_file
from .._pool.model import Member
from .._secret_files import write_secret
from .members import Members


class State:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.database = folder / "pool.sqlite"
        self.certificate = folder / "certificate.pem"  # With its private key.
        self.admin_file = folder / "admin.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            # SQLite gives a new log the database's mode. A backup may have lost the modes.
            self.database.touch(0o600)
            for each in (
                self.database,
                *self._folder.glob("pool.sqlite-*"),
                *self._folder.glob("*.pem"),
            ):
                each.chmod(0o600)
            lock = (self._folder / "lock").open("a")
        except OSError as error:
            raise PoolError(f"can't use {self._folder} for the state: {error.strerror}") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise PoolError(f"another manager is running on {self._folder}") from None
            yield

    def fingerprint(self, host: str) -> str:
        """Makes the certificate if there is none."""
        if not self.certificate.exists():
            write_secret(self.certificate, _self_signed(host), "the certificate", PoolError)
        try:
            ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(self.certificate)
            certificate = x509.load_pem_x509_certificate(self.certificate.read_bytes())
        except (OSError, ValueError):
            raise PoolError(f"{self.certificate} doesn't hold a certificate and its key") from None
        return hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).hexdigest()

    def write_admin_file(self, members: Members, address: str, fingerprint: str) -> None:
        """Its token stays, unless the file was lost or the token revoked."""
        earlier = None
        with suppress(PoolError):
            earlier = read_access_file(self.admin_file)
        admin = Member(name="admin", role="admin")
        is_valid = earlier and members.knows(earlier.token) == admin
        token = earlier.token if earlier and is_valid else members.issue(admin, replace=True)
        access = Access(address=address, fingerprint=fingerprint, token=token, **vars(admin))
        if access != earlier:
            access.write(self.admin_file, replace=True)


def _self_signed(host: str) -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "ISOF pool")])
    try:
        place: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        place = x509.DNSName(host)
    now = datetime.datetime.now(datetime.UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName([place]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return (certificate.public_bytes(pem) + private).decode()
