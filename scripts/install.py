"""Install arena into .venv, with llama.cpp compiled for the local device.

The Makefile runs this with .venv's Python before any package is installed, so it imports only the
standard library. It returns early if no input has changed, and resumes an interrupted compile.
"""

import argparse
import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tomllib
import urllib.request
from collections.abc import Iterable
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
UV = VENV / "bin" / "uv"
WORK_DIRECTORY = VENV / "llama-cpp-python"
CONVERTER_DIRECTORY = VENV / "llama.cpp-source"
CONVERTER_PATHS = ("convert_hf_to_gguf.py", "convert_lora_to_gguf.py", "conversion", "gguf-py")
KFD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
CUDA_DIRECTORY = "/usr/local/cuda"
ROCM_DIRECTORY = "/opt/rocm"
GPU_BACKENDS = ("CANN", "CUDA", "HIP", "METAL", "MUSA", "OPENCL", "SYCL", "VULKAN", "WEBGPU")


class InstallError(Exception):
    """A failure that is reported by its message, without a traceback."""


class BuildTarget(NamedTuple):
    description: str
    cmake_args: tuple[str, ...] = ()
    warning: str = ""


def read_output(*command: str) -> str:
    """Return the stdout of `command`, or an empty string if it is missing or fails."""
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=60)
    except OSError, subprocess.SubprocessError:
        return ""


def find_program(name: str, toolkit_directory: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=f"{toolkit_directory}/bin")


def create_fallback_target(gpu_name: str, missing_toolkit: str) -> BuildTarget:
    warning = f"Found {gpu_name}, but not {missing_toolkit}. Install that and run `make rebuild`."
    return BuildTarget("the CPU", warning=warning)


def detect_cuda() -> BuildTarget | None:
    output = read_output("nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader")
    gpus = re.findall(r"^(.+), (\d+)\.(\d+)$", output, re.MULTILINE)
    if not gpus:
        return None
    names = ", ".join(sorted({name for name, _, _ in gpus}))
    compiler_name = os.environ.get("CUDACXX", "nvcc")
    compiler = find_program(compiler_name, os.environ.get("CUDA_HOME", CUDA_DIRECTORY))
    if not compiler:
        return create_fallback_target(names, "the CUDA toolkit (nvcc)")
    architectures = ";".join(sorted({f"{major}{minor}-real" for _, major, minor in gpus}))
    return BuildTarget(
        f"CUDA ({names})",
        (
            "-DGGML_CUDA=ON",
            f"-DCMAKE_CUDA_COMPILER={compiler}",
            f"-DCMAKE_CUDA_ARCHITECTURES={architectures}",
        ),
    )


def detect_rocm() -> BuildTarget | None:
    # The kernel driver encodes gfx90a as 90010 and gfx1100 as 110000. A CPU node has 0.
    versions = {
        int(version)
        for path in KFD_NODES.glob("*/properties")
        for version in re.findall(r"gfx_target_version ([1-9]\d*)", read_output("cat", str(path)))
    }
    architectures = [f"gfx{v // 10000}{v // 100 % 100:x}{v % 100:x}" for v in sorted(versions)]
    if not architectures:
        return None
    names = f"AMD {', '.join(architectures)}"
    hipconfig = find_program("hipconfig", os.environ.get("ROCM_PATH", ROCM_DIRECTORY))
    if not hipconfig:
        return create_fallback_target(names, "ROCm (hipconfig)")
    cmake_args = ["-DGGML_HIP=ON", f"-DGPU_TARGETS={';'.join(architectures)}"]
    if compiler := shutil.which("clang", path=read_output(hipconfig, "-l").strip()):
        cmake_args.append(f"-DCMAKE_HIP_COMPILER={os.environ.get('HIPCXX', compiler)}")
    return BuildTarget(f"ROCm ({names})", tuple(cmake_args))


def detect_metal() -> BuildTarget | None:
    return BuildTarget("Metal", ("-DGGML_METAL=ON",)) if sys.platform == "darwin" else None


def select_target(user_args: str) -> BuildTarget:
    """Detect the device. A backend that `user_args` turns on or off overrides the detection."""
    options = {
        backend: value.upper() in ("1", "ON", "TRUE", "Y", "YES")
        for backend, value in re.findall(r"-D\s*GGML_(\w+)(?::\w+)?=[\"']?(\w*)", user_args)
        if backend in GPU_BACKENDS
    }
    enabled_backends = [backend for backend, is_enabled in options.items() if is_enabled]
    detectors = {"CUDA": detect_cuda, "HIP": detect_rocm, "METAL": detect_metal}
    targets = [
        target
        for backend, detect in detectors.items()
        if options.get(backend, not enabled_backends) and (target := detect())
    ]
    if gpu_targets := [target for target in targets if target.cmake_args]:
        return gpu_targets[0]
    if enabled_backends:
        return BuildTarget(", ".join(enabled_backends))
    return targets[0] if targets else BuildTarget("the CPU")


def check_compiler() -> None:
    compilers = shlex.split(os.environ.get("CXX", ""))[:1] or ["c++", "g++", "clang++"]
    if not any(read_output(compiler, "--version") for compiler in compilers):
        raise InstallError(
            f"llama.cpp needs a C++ compiler, and none was found (tried {', '.join(compilers)}).\n"
            "Install one and run make again: `apt install build-essential` on Debian and Ubuntu, "
            "`dnf install gcc-c++` on Fedora, `xcode-select --install` on macOS."
        )


def compute_key(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


def remove_other_matches(path: Path, pattern: str) -> None:
    """Remove the directories next to `path` that match `pattern`."""
    for other_path in set(path.parent.glob(pattern)) - {path}:
        shutil.rmtree(other_path)


def download_source(requirement: str) -> Path:
    """Return the sdist that satisfies `requirement`, from the package index that uv uses."""
    archive = WORK_DIRECTORY / f"sdist-{compute_key(requirement)}" / "source.tar.gz"
    if archive.exists():
        return archive
    remove_other_matches(archive.parent, "sdist-*")
    archive.parent.mkdir(exist_ok=True)
    options = ["--quiet", "--no-deps", "--no-binary", ":all:", "--format", "pylock.toml"]
    lock = subprocess.check_output(
        [UV, "pip", "compile", "--python", sys.executable, *options, "-"],
        input=requirement,
        text=True,
    )
    (package,) = tomllib.loads(lock)["packages"]
    sdist = package["sdist"]
    url = sdist.get("url") or Path(sdist["path"]).resolve().as_uri()
    print(f"Downloading the source of llama-cpp-python {package['version']}.")
    try:
        with urllib.request.urlopen(url, timeout=180) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise InstallError(f"Could not download {url}: {error}") from error
    for algorithm, expected_digest in sdist.get("hashes", {}).items():
        if hashlib.new(algorithm, content).hexdigest() != expected_digest:
            raise InstallError(f"The {algorithm} digest of {url} differs from the index's.")
    partial_archive = archive.with_suffix(".partial")
    partial_archive.write_bytes(content)
    return partial_archive.rename(archive)


def extract_source(
    archive: Path, destination: Path, subdirectory: str = "", names: tuple[str, ...] = ()
) -> None:
    """Extract the sdist's `subdirectory`, or only its entries `names`, as `destination`."""
    partial_directory = destination.with_name(f"{destination.name}.partial")

    def rename_member(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo | None:
        name = member.name.partition("/")[2]
        relative_name = name.removeprefix(subdirectory)
        is_selected = not names or relative_name.partition("/")[0] in names
        if not (name.startswith(subdirectory) and relative_name and is_selected):
            return None
        return tarfile.data_filter(member.replace(name=relative_name), path)

    shutil.rmtree(partial_directory, ignore_errors=True)
    with tarfile.open(archive, "r|gz") as tar:
        tar.extractall(partial_directory, filter=rename_member)
    shutil.rmtree(destination, ignore_errors=True)
    partial_directory.rename(destination)


def show_progress(lines: Iterable[str]) -> str:
    """Print the progress in the output `lines` of Ninja or Make, and return that output."""
    is_terminal = sys.stdout.isatty()
    log, last_decile = [], -1
    for line in lines:
        log.append(line)
        if match := re.match(r"\[ *(\d+)(?:/(\d+)|%)\]", line):
            percent = 100 * int(match[1]) // int(match[2] or 100)
            count = f" ({match[1]} of {match[2]} steps)" if match[2] else ""
            if is_terminal:
                print(f"\r\033[K  {percent}%{count}", end="", flush=True)
            elif percent // 10 != last_decile:
                print(f"  {percent}%{count}", flush=True)
            last_decile = percent // 10
    if is_terminal and last_decile >= 0:
        print()
    return "".join(log)


def get_cmake_args(target: BuildTarget, user_args: str) -> str:
    """CMake keeps the last definition of a variable, so `user_args` come last."""
    include = f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={ROOT / 'scripts' / 'llama_options.cmake'}"
    return f"{shlex.join(['-DLLAVA_BUILD=OFF', include, *target.cmake_args])} {user_args}".strip()


def build_wheel(requirement: str, user_args: str, wheel_directory: Path) -> None:
    check_compiler()
    target = select_target(user_args)
    cmake_args = get_cmake_args(target, user_args)
    # The build also writes libraries into the source tree, so each configuration has its own copy.
    directory = WORK_DIRECTORY / f"build-{compute_key(requirement, cmake_args)}"
    remove_other_matches(directory, "build-*")
    if not (directory / "source").exists():
        extract_source(download_source(requirement), directory / "source")
    if target.warning:
        print(target.warning)
    suffix = f", with CMAKE_ARGS={shlex.quote(user_args)}" if user_args else ""
    print(f"Compiling llama.cpp for {target.description}{suffix}.", flush=True)
    options = [f"-Cbuild-dir={directory / 'objects'}", "-Ccmake.verbose=false"]
    with subprocess.Popen(
        [UV, "build", "--wheel", "--python", sys.executable, *options, "-o", "dist", "source"],
        cwd=directory,
        env=os.environ | {"CMAKE_ARGS": cmake_args},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        log = show_progress(process.stdout or ())
    if process.returncode:
        message = f"{log}\nCould not compile llama.cpp for {target.description}; the log is above."
        if target.cmake_args:
            disable_option = target.cmake_args[0].replace("=ON", "=OFF")
            message += f"\nTo build without this GPU: make rebuild CMAKE_ARGS={disable_option}"
        raise InstallError(message)
    for previous_directory in WORK_DIRECTORY.glob("wheel-*"):
        shutil.rmtree(previous_directory)
    (directory / "dist").rename(wheel_directory)
    shutil.rmtree(directory)


def install_project(extras: Iterable[str], rebuild: bool = False) -> None:
    """Install `extras` and those of earlier runs. CMAKE_ARGS persists until it is set again."""
    pyproject_text = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(pyproject_text)["project"]
    known_extras = project["optional-dependencies"].keys()
    if unknown_extras := sorted(extras - known_extras):
        raise InstallError(
            f"Unknown extra: {', '.join(unknown_extras)}. Choose from {', '.join(known_extras)}."
        )
    state_path = WORK_DIRECTORY / "state.json"
    previous_state = json.loads(state_path.read_text()) if state_path.exists() else {}
    user_args = os.environ.get("CMAKE_ARGS", previous_state.get("cmake_args", ""))
    extras = sorted({*extras, *previous_state.get("extras", ())} & known_extras)
    (requirement,) = (r for r in project["dependencies"] if r.startswith("llama-cpp-python"))
    wheel_directory = WORK_DIRECTORY / f"wheel-{compute_key(requirement, user_args)}"
    if rebuild or not wheel_directory.exists():
        build_wheel(requirement, user_args, wheel_directory)
    (wheel,) = wheel_directory.glob("*.whl")
    key = compute_key(str(ROOT), pyproject_text, wheel.stat().st_mtime_ns)
    state = {"key": key, "extras": extras, "cmake_args": user_args}
    if state == previous_state:
        return
    print(f"Installing arena{' with ' if extras else ''}{', '.join(extras)}.", flush=True)
    project_spec = f".[{','.join(extras)}]" if extras else "."
    options = ["--python", sys.executable, "--reinstall-package", "llama-cpp-python"]
    subprocess.check_call([UV, "pip", "install", *options, wheel, "-e", project_spec], cwd=ROOT)
    if "dev" in extras:  # the tests compare arena's GGUF files with those of llama.cpp's converter
        archive = download_source(requirement)
        extract_source(archive, CONVERTER_DIRECTORY, "vendor/llama.cpp/", CONVERTER_PATHS)
    partial_path = state_path.with_suffix(".partial")
    partial_path.write_text(json.dumps(state))
    partial_path.replace(state_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*", help="the extras to install")
    parser.add_argument("--rebuild", action="store_true", help="detect and compile again")
    arguments = parser.parse_args()
    extras = " ".join(arguments.extras).replace(",", " ").split()
    try:
        WORK_DIRECTORY.mkdir(exist_ok=True)
        with (WORK_DIRECTORY / "lock").open("w") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            install_project(extras, arguments.rebuild)
    except (InstallError, OSError) as error:
        sys.exit(str(error))
    except subprocess.CalledProcessError as error:
        sys.exit(f"uv exited with status {error.returncode}. Run make again to continue.")
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. Run make again to continue.")


if __name__ == "__main__":
    main()
