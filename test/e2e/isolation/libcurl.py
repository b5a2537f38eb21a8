"""What the system's libcurl can do."""

import subprocess

import pytest

_VERSION = subprocess.check_output(["curl-config", "--version"], text=True).split()[1]

needs_pausing = pytest.mark.skipif(_VERSION.startswith("8.5."),
                                   reason="swr pauses no download on libcurl 8.5")
