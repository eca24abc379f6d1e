"""What deploy/Dockerfile makes, as far as that can be done without a container engine.

The files that it copies are built into a wheel, which is installed beside nothing but Coterie's required
dependencies, and its kernels are compiled. The result is kept until one of those files changes.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.servers import find_tool

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()


def build_image_environment():
    """The environment variables under which `python` is the image's. It cannot see the checkout."""
    directory = find_tool("worker") / "image"
    environment = {
        "PATH": f"{find_tool('worker/bin')}{os.pathsep}{os.defpath}",
        "PYTHONPATH": str(directory / "site-packages"),
        "PYTHONSAFEPATH": "1",
        **dict(re.findall(r"^ENV (\w+)=(\S+)$", DOCKERFILE, re.MULTILINE)),
    }
    files = _read_copied_files()
    version = hashlib.sha256(repr((environment, files)).encode()).hexdigest()
    with open(find_tool("worker") / "image.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / version).exists():
            shutil.rmtree(directory, ignore_errors=True)
            _build_image(directory, files, environment)
            (directory / version).touch()
    return environment


def _read_copied_files():
    """The content of each file copied from the project, by its path in the image's working directory."""
    files = {}
    for line in re.findall(r"^COPY (?!--from)(.+)$", DOCKERFILE, re.MULTILINE):
        *sources, target = line.split()
        for source in (ROOT / name for name in sources):
            if not source.is_dir():
                files[Path(target, source.name)] = source.read_bytes()
            for file in sorted(source.rglob("*")):
                if file.is_file() and "__pycache__" not in file.parts:
                    files[Path(target, file.relative_to(source))] = file.read_bytes()
    return files


def _build_image(directory, files, environment):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    install = [find_tool("worker/bin/pip"), "install", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--quiet", "--target=site-packages", "./source"], cwd=directory, check=True)
    shutil.rmtree(directory / "source")
    subprocess.run(["python", "compile_kernels.py"], cwd=directory, env=environment, check=True)
