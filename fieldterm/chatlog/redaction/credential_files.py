"""Files that exist to hold credentials, and the values in their text."""

import re
from collections.abc import Iterator

from fieldterm.chatlog.redaction.values import LINE_NUMBER, MIN_SECRET_LENGTH, Span

_PATH = re.compile(
    r"""
    (?:^|/) (?:
      \.env (?:\.(?!example$|sample$|template$|dist$)[\w.-]+)? | \.envrc
    | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)? | [^/]+\.(?:p12|pfx|jks|keystore)
    | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.git-credentials | \.htpasswd | \.vault-token
    | \.aws/credentials | \.docker/config\.json | \.kube/config | credentials\.(?:json|toml)
    ) $
    """,
    re.VERBOSE | re.IGNORECASE,
)
_VALUE = re.compile(
    rf"""
      ^{LINE_NUMBER}?+ [^=\#\n]{{1,200}}+ = [ \t]* ["']? (?P<assigned>[^\r\n]*[^\s"'])
    | \b(?:password|auth|token)"?:?[ \t]+"? (?P<named>[^\s"]+)
    """,
    re.VERBOSE | re.MULTILINE,
)


def is_credential_file(path: str) -> bool:
    return bool(_PATH.search(path))


def credential_spans(text: str) -> Iterator[Span]:
    """Yield each value, whatever its name. A short one, such as a port, is no secret."""
    for match in _VALUE.finditer(text):
        start, end = match.span("assigned" if match["assigned"] else "named")
        if end - start >= MIN_SECRET_LENGTH:
            yield start, end
