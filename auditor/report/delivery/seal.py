"""Signing a folder's reports so that `sha256sum -c` and `openssl dgst -verify` can check them.

No message quotes a key or its file's name, which could be the key itself, given by mistake.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Self

from auditor.report.delivery.own_files import refuse_to_overwrite
from auditor.report.delivery.stores import Store
from auditor.util.encoding import as_utf8
from auditor.util.errors import InputError

if TYPE_CHECKING:  # the library is slow to import
    from cryptography.hazmat.primitives.asymmetric import ec

SUMS, SIGNATURE = SEAL = "SHA256SUMS", "SHA256SUMS.sig"
_LINE = re.compile(r"([0-9a-f]{64}) [ *]([^/\\]+)")
_MAKE = "openssl ecparam -name prime256v1 -genkey -noout -out key.pem"
_DERIVE = "openssl ec -in key.pem -pubout -out public.pem"


def sums_of(files: Mapping[str, bytes]) -> bytes:
    lines = (f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items())
    return "".join(lines).encode()


def listed_in(sums: bytes) -> dict[str, str]:
    """Each file's digest. A line of any other form names no file."""
    lines = map(_LINE.fullmatch, sums.decode(errors="replace").splitlines())
    return {line[2]: line[1] for line in lines if line}


class Signer:
    def __init__(self, path: Path) -> None:
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        wanted = f"an ECDSA P-256 private key in PEM, without a password, as from `{_MAKE}`"
        key = _load("--sign-key", path, lambda pem: load_pem_private_key(pem, None), wanted)
        if not (isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name == "secp256r1"):
            raise InputError(f"--sign-key: it is a key of another type. Give {wanted}")
        self._key = key

    def seal(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        sums = sums_of(files)
        return {SUMS: sums, SIGNATURE: self.sign(sums)}

    def sign(self, data: bytes) -> bytes:
        return self._key.sign(data, _algorithm())

    def verifier(self) -> "Verifier":
        return Verifier(self._key.public_key())


def write_sealed(store: Store, files: Mapping[str, bytes], signer: Signer | None) -> None:
    """A folder has one seal, which must be neither taken from other files nor left stale."""
    if (sums := store.read(SUMS)) is not None:
        own = listed_in(sums).keys() == files.keys()
        if own and not signer:
            raise InputError(f"{store.location} is signed: give another folder, or --sign-key")
        if signer and not own:
            raise InputError(f"{store.location}/{SUMS} lists other files: give another folder")
    elif signer and store.find("report.json"):
        raise InputError(f"{store.location} is a scan's folder: give another to sign in")
    if sums is None or not own:
        refuse_to_overwrite(store, files)
    store.write((signer.seal(files) if signer else {}) | dict(files))


class Verifier:
    def __init__(self, key: "ec.EllipticCurvePublicKey") -> None:
        self._key = key

    @classmethod
    def from_file(cls, path: Path) -> Self:
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import load_pem_public_key

        wanted = f"an ECDSA P-256 public key in PEM, as from `{_DERIVE}`"
        key = _load("--public-key", path, load_pem_public_key, wanted)
        if not (isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name == "secp256r1"):
            raise InputError(f"--public-key: it is a key of another type. Give {wanted}")
        return cls(key)

    def signed(self, data: bytes, signature: bytes) -> bool:
        from cryptography.exceptions import InvalidSignature

        try:
            self._key.verify(signature, data, _algorithm())
        except InvalidSignature:
            return False
        return True

    def problem(self, store: Store, name: str, data: bytes) -> str:
        """Why `data`, which was read from `name`, or a file beside it, is not as signed. Or ''."""
        path = PurePosixPath(name)
        return self.problem_among(
            lambda file: store.read(str(path.with_name(file))), path.name, data
        )

    def problem_among(self, read: Callable[[str], bytes | None], name: str, data: bytes) -> str:
        """Likewise, where `read` gives the files of its folder."""
        sums, signature = map(read, SEAL)
        if sums is None or signature is None:
            return f"it is not signed: there is no {SUMS if sums is None else SIGNATURE} beside it"
        if not self.signed(sums, signature):
            return f"{SIGNATURE} does not match: {SUMS} was changed, or signed with another key"
        listed = listed_in(sums)
        if name not in listed:
            return f"{SUMS} does not list a file of that name"
        for file, digest in listed.items():
            found = data if file == name else read(file)
            if found is None:
                return f"{file}, which was signed with it, is missing"
            if hashlib.sha256(found).hexdigest() != digest:
                return f"{file} has changed since it was signed"
        return ""


def _algorithm() -> "ec.ECDSA":
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec

    return ec.ECDSA(hashes.SHA256())


def _load(flag: str, path: Path, parse: Callable[[bytes], object], wanted: str) -> object:
    from cryptography.exceptions import UnsupportedAlgorithm

    try:
        return parse(bytes(as_utf8(path.read_bytes())))
    except OSError as error:
        raise InputError(f"{flag}: cannot read its file: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm, InputError):
        raise InputError(f"{flag}: its file does not hold {wanted}") from None
