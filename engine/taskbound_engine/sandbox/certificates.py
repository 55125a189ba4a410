"""The certificates by which the sandbox's proxy speaks HTTPS. Their key never leaves memory."""

import ipaddress
import os
import ssl
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM
_LASTS = datetime(2020, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)


class Authority:
    """`certificate` is what the sandbox must trust. The extensions are those that Python 3.13 insists on."""

    def __init__(self) -> None:
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), _name("Site web proxy")
        signs_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.certificate = self._signed(
            self._name,
            (x509.BasicConstraints(ca=True, path_length=0), True),
            (signs_only, True),
            (x509.SubjectKeyIdentifier.from_public_key(self._key.public_key()), False),
        )

    def server(self, host: str) -> ssl.SSLContext:
        """It raises `ValueError` for what is no host's name."""
        is_address = ":" in host or host.replace(".", "").isdecimal()
        name = x509.IPAddress(ipaddress.ip_address(host)) if is_address else x509.DNSName(host)
        own = self._signed(
            _name(host[:64]),
            (x509.SubjectAlternativeName([name]), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False),
        )
        key = self._key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with os.fdopen(os.memfd_create("pem"), "w+") as file:
            print(own + key.decode(), file=file, flush=True)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context

    def _signed(self, subject: x509.Name, *extensions: tuple[x509.ExtensionType, bool]) -> str:
        builder = x509.CertificateBuilder(
            self._name, subject, self._key.public_key(), x509.random_serial_number(), *_LASTS
        )
        for extension, is_critical in extensions:
            builder = builder.add_extension(extension, is_critical)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM).decode()


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])
