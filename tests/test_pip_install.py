"""scripts/pip_install.py with the real pip and uv, and a private index on loopback."""

import os
import shutil
import ssl
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from scripts.pip_install import install_settings, uv_variables
from tests.conftest import ROOT
from tests.requirements import require, require_programs

UV = Path(sys.executable).with_name("uv")


def write_wheel(folder, version):
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: tides\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"tides-{version}-py3-none-any.whl", "w") as wheel:
        for name, text in about.items():
            wheel.writestr(f"tides-{version}.dist-info/{name}", text)


@pytest.fixture
def index(tmp_path):
    """It has tides 1 and 2, and a certificate from an authority that no system trusts."""
    require_programs("openssl")
    (project := tmp_path / "index/tides").mkdir(parents=True)
    for version in (1, 2):
        write_wheel(project, version)
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=index -keyout index.key -out index.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=tmp_path, capture_output=True, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "index.pem", tmp_path / "index.key")
    handler = partial(SimpleHTTPRequestHandler, directory=project.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield SimpleNamespace(url=f"https://127.0.0.1:{server.server_port}", ca=tmp_path / "ca.pem")
        server.shutdown()


@pytest.mark.parametrize(
    ("setting", "uv_works", "installer"),
    [("", True, "uv"), ("only-binary = :all:", True, "pip"), ("", False, "pip")],
    ids=["translated", "a setting that uv lacks", "uv fails"],
)
def test_pips_index_certificate_and_constraints_hold(index, tmp_path, setting, uv_works, installer):
    require(UV.exists(), "uv, which ./run-tests installs")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (venv / "bin/uv").symlink_to(UV if uv_works else shutil.which("false"))
    (cap := tmp_path / "cap.txt").write_text("tides<2\n")
    (config := tmp_path / "pip.conf").write_text(
        f"[global]\nindex-url = {index.url}\ncert = {index.ca}\ndisable-pip-version-check = yes\n"
        f"[install]\nconstraint = {cap}\n{setting}\n"
    )
    done = subprocess.run(
        [venv / "bin/python", ROOT / "scripts/pip_install.py", "-c", os.devnull, "tides"],
        env=os.environ | {"PIP_CONFIG_FILE": str(config)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    (installed,) = venv.glob("lib/*/site-packages/tides-*")
    assert installed.name == "tides-1.dist-info"
    assert (installed / "INSTALLER").read_text().strip() == installer
    assert ("with pip instead" in done.stderr) == (installer == "pip")


def test_the_strongest_setting_wins_and_lists_are_split(home):
    listing = (
        ":env:.timeout='9'\ninstall.timeout='5'\nglobal.timeout='1'\nlist.format='json'\n"
        "global.find-links='\\n~/wheels\\n/more'\nglobal.proxy=''\n"
    )
    settings = install_settings(listing)
    assert settings.keys() == {"timeout", "find-links"}
    variables = uv_variables(settings)
    assert variables["UV_HTTP_TIMEOUT"] == "9"
    assert variables["UV_FIND_LINKS"] == f"{home}/wheels,/more"
