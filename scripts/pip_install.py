"""`pip_install.py ARGUMENT…`: `pip install ARGUMENT…` into the Python that runs it, but faster.

pip fetches uv, which installs the rest. uv does not read pip's settings, so they are translated.
pip does the whole job if a setting has no translation, or if uv fails.
"""

import ast
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

CONSTRAINTS = Path(__file__).parent.parent / "constraints.txt"
UV = Path(sys.executable).with_name("uv")
# From the weakest to the strongest.
PIP_SECTIONS = ("global", "install", ":env:")
# Variables, unlike arguments, do not show an index's password to the machine's other users.
UV_VARIABLES = {
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "constraint": ["UV_CONSTRAINT"],
    "default-timeout": ["UV_HTTP_TIMEOUT"],
    "extra-index-url": ["UV_EXTRA_INDEX_URL"],
    "find-links": ["UV_FIND_LINKS"],
    "index-url": ["UV_DEFAULT_INDEX"],
    "no-cache-dir": ["UV_NO_CACHE"],
    "proxy": ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"],
    "retries": ["UV_HTTP_RETRIES"],
    "timeout": ["UV_HTTP_TIMEOUT"],
    "trusted-host": ["UV_INSECURE_HOST"],
}
# These do not change what is installed, or where it comes from.
IGNORED_SETTINGS = {
    "break-system-packages",
    "cache-dir",
    "config-file",
    "disable-pip-version-check",
    "no-color",
    "no-input",
    "no-warn-script-location",
    "progress-bar",
    "quiet",
    "require-virtualenv",
    "root-user-action",
    "verbose",
}


def find_pip() -> list[str]:
    """Borrow the pip of the environment's base Python, since installing one takes seconds."""
    if not find_spec("pip"):
        base = os.path.realpath(sys.executable)
        if subprocess.run([base, "-c", "import pip"], capture_output=True).returncode == 0:
            return [base, "-m", "pip", "--python", sys.executable]
        subprocess.run([sys.executable, "-m", "ensurepip"], stdout=subprocess.DEVNULL, check=True)
    return [sys.executable, "-m", "pip"]


def install_settings(listing: str) -> dict[str, str]:
    """Return the settings that `pip install` obeys, given the output of `pip config list`."""
    settings = {}
    for section in PIP_SECTIONS:
        for line in listing.splitlines():
            key, _, quoted = line.partition("=")
            if key.startswith(f"{section}.") and (value := ast.literal_eval(quoted).strip()):
                settings[key.removeprefix(f"{section}.")] = value
    return settings


def uv_variables(settings: dict[str, str]) -> dict[str, str]:
    # As pip does, take the best version from any index, and trust the system's certificates.
    variables = {"UV_INDEX_STRATEGY": "unsafe-best-match", "UV_SYSTEM_CERTS": "1"}
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        variables["SSL_CERT_FILE"] = bundle
    for name, value in settings.items():
        separator = "," if name == "find-links" else " "
        for variable in UV_VARIABLES.get(name, []):
            variables[variable] = separator.join(map(os.path.expanduser, value.split()))
    return variables


def install_with_uv(pip: list[str], arguments: list[str]) -> bool:
    listing = subprocess.run([*pip, "config", "list"], stdout=subprocess.PIPE, text=True)
    if listing.returncode:
        return False
    settings = install_settings(listing.stdout)
    if unknown := settings.keys() - UV_VARIABLES.keys() - IGNORED_SETTINGS:
        print(f"uv cannot follow pip's setting {min(unknown)}.", file=sys.stderr)
        return False
    fetch_uv = [*pip, "install", "--quiet", "--only-binary=uv", f"--constraint={CONSTRAINTS}", "uv"]
    if not UV.exists() and subprocess.run(fetch_uv).returncode:
        return False
    variables = os.environ | uv_variables(settings)
    uv = [str(UV), "pip", "install", "--quiet", "--no-config", "--python", sys.executable]
    # As arguments, since any other --constraint would replace the variable.
    uv += [f"--constraint={file}" for file in variables.pop("UV_CONSTRAINT", "").split()]
    return subprocess.run([*uv, *arguments], env=variables).returncode == 0


def main(arguments: list[str]) -> int:
    pip = find_pip()
    if install_with_uv(pip, arguments):
        return 0
    print("Installing with pip instead, which takes a few minutes...", file=sys.stderr)
    return subprocess.run([*pip, "install", "--quiet", *arguments]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
