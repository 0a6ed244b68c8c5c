"""The setup scripts, with mock executables in place of uv, the compilers and the GPU tools."""

import hashlib
import shlex
import shutil
import subprocess
import sys
import tarfile

import pytest

from scripts import install

REPOSITORY = install.ROOT
MOCK_UV = """
echo "$*" >> "$MOCK_DIRECTORY/calls"
case "$1 $2" in
    "--version ") echo "uv 0.14.1" ;;
    "venv "*) mkdir -p .venv/bin && ln -s "$MOCK_PYTHON" .venv/bin/python ;;
    "pip compile") cat "$MOCK_DIRECTORY/pylock.toml" ;;
    "pip install") test "$MOCK_FAILURE" != install ;;
    "build "*)
        echo "$CMAKE_ARGS" > "$MOCK_DIRECTORY/cmake_args"
        test -e object && echo "[2/2] c++ b.cpp" || echo "[1/2] c++ a.cpp"
        touch object
        test "$MOCK_FAILURE" != build || { echo "b.cpp:1: error"; exit 1; }
        mkdir dist && touch dist/llama.whl ;;
esac
"""


@pytest.fixture
def add_program(tmp_path, monkeypatch):
    """Restrict PATH to basic utilities, and return a function that adds a shell script to it."""
    directory = tmp_path / "bin"
    directory.mkdir()
    for name in ("cat", "cp", "dirname", "ln", "mkdir", "mktemp", "mv", "rm", "sh", "touch"):
        (directory / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(directory))
    for name in ("CMAKE_ARGS", "CUDACXX", "CXX", "HIPCXX"):
        monkeypatch.delenv(name, raising=False)
    for name in ("CUDA_HOME", "ROCM_PATH", "MOCK_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("MOCK_PYTHON", sys.executable)
    monkeypatch.setattr(install, "KFD_NODES", tmp_path / "nodes")
    monkeypatch.setattr(sys, "platform", "linux")

    def add_program(name, script=""):
        path = directory / name
        path.write_text(f"#!/bin/sh\n{script}")
        path.chmod(0o755)
        return path

    return add_program


@pytest.fixture
def clone(tmp_path, add_program, monkeypatch):
    root = tmp_path / "a clone"
    shutil.copytree(REPOSITORY / "scripts", root / "scripts")
    shutil.copy(REPOSITORY / "pyproject.toml", root)
    (root / ".python-version").write_text("{}.{}\n".format(*sys.version_info))
    work_directory = root / ".venv" / "llama-cpp-python"
    work_directory.mkdir(parents=True)
    archive = tmp_path / "sdist.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        for name in ("setup", "vendor/llama.cpp/gguf-py/gguf.py", "vendor/llama.cpp/src/a.cpp"):
            tar.addfile(tarfile.TarInfo(f"llama-1/{name}"))
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    (tmp_path / "pylock.toml").write_text(
        f'[[packages]]\nversion = "1"\nsdist.url = "{archive.as_uri()}"\n'
        f'sdist.hashes.sha256 = "{digest}"'
    )
    add_program("c++", "echo 12")
    monkeypatch.setattr(install, "UV", add_program("uv", MOCK_UV))
    monkeypatch.setattr(install, "ROOT", root)
    monkeypatch.setattr(install, "WORK_DIRECTORY", work_directory)
    monkeypatch.setattr(install, "CONVERTER_DIRECTORY", root / ".venv" / "converter")
    return root


def pop_uv_calls(tmp_path):
    """Return the subcommand of each call of uv since the last call of this function."""
    path = tmp_path / "calls"
    lines = path.read_text().splitlines()
    path.write_text("")
    return [line.removeprefix("pip ").split()[0] for line in lines]


def add_nvidia_gpus(add_program):
    add_program("nvidia-smi", "echo 'H100, 9.0'; echo 'H100, 9.0'; echo 'RTX 3090, 8.6'")


def test_cuda_is_built_for_the_local_architectures_only(add_program):
    add_nvidia_gpus(add_program)
    nvcc = add_program("nvcc")
    target = install.select_target("")
    assert target.description == "CUDA (H100, RTX 3090)"
    assert target.cmake_args == (
        "-DGGML_CUDA=ON",
        f"-DCMAKE_CUDA_COMPILER={nvcc}",
        "-DCMAKE_CUDA_ARCHITECTURES=86-real;90-real",
    )


def test_toolkit_without_working_gpu_selects_cpu_target(add_program):
    add_program("nvcc")
    add_program("nvidia-smi", "echo 'No devices were found'; exit 6")
    assert install.select_target("") == install.BuildTarget("the CPU")


def test_gpu_without_toolkit_prints_warning(clone, add_program, capsys):
    add_nvidia_gpus(add_program)
    install.install_project([])
    output = capsys.readouterr().out
    assert "Found H100, RTX 3090, but not the CUDA toolkit" in output
    assert "Compiling llama.cpp for the CPU" in output


def test_rocm_architectures_are_read_from_kernel_driver(add_program, tmp_path):
    for index, version in enumerate((0, 90010, 110000)):
        (node := tmp_path / "nodes" / str(index)).mkdir(parents=True)
        (node / "properties").write_text(f"simd_count 4\ngfx_target_version {version}\n")
    assert "AMD gfx90a, gfx1100, but not ROCm" in install.select_target("").warning
    clang = add_program("clang")
    add_program("hipconfig", f"echo {clang.parent}")
    assert install.select_target("").cmake_args == (
        "-DGGML_HIP=ON",
        "-DGPU_TARGETS=gfx90a;gfx1100",
        f"-DCMAKE_HIP_COMPILER={clang}",
    )


def test_macos_builds_for_metal(add_program, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert install.select_target("").description == "Metal"


@pytest.mark.parametrize(
    ("user_args", "expected_description"),
    [
        ("-DGGML_CUDA=off", "the CPU"),
        ("-DGGML_VULKAN:BOOL=on", "VULKAN"),
        ("-DGGML_CUDA=1", "CUDA (H100, RTX 3090)"),
        ("-DGGML_RPC=ON -DGGML_CUDA_FA=OFF", "CUDA (H100, RTX 3090)"),
    ],
)
def test_cmake_args_override_the_detection(add_program, user_args, expected_description):
    add_nvidia_gpus(add_program)
    add_program("nvcc")
    target = install.select_target(user_args)
    assert target.description == expected_description
    assert install.get_cmake_args(target, user_args).endswith(user_args)


def test_install_is_idempotent_and_new_extra_skips_compilation(clone, tmp_path, capsys):
    install.install_project([])
    assert pop_uv_calls(tmp_path) == ["compile", "build", "install"]
    output = capsys.readouterr().out
    assert "50% (1 of 2 steps)" in output
    assert "c++" not in output
    include = shlex.split((tmp_path / "cmake_args").read_text())[1].partition("=")[2]
    assert include == str(clone / "scripts" / "llama_options.cmake")

    install.install_project(["dev"])
    assert pop_uv_calls(tmp_path) == ["install"]
    extracted_paths = install.CONVERTER_DIRECTORY.rglob("*")
    assert sorted(path.name for path in extracted_paths) == ["gguf-py", "gguf.py"]

    install.install_project([])
    assert pop_uv_calls(tmp_path) == []

    with (clone / "pyproject.toml").open("a") as file:
        file.write("# changed\n")
    install.install_project([])
    assert pop_uv_calls(tmp_path) == ["install"]


def test_changed_cmake_args_trigger_rebuild_and_persist(clone, tmp_path, monkeypatch):
    install.install_project([])
    pop_uv_calls(tmp_path)
    monkeypatch.setenv("CMAKE_ARGS", "-DGGML_VULKAN=ON")
    install.install_project([])
    assert pop_uv_calls(tmp_path) == ["build", "install"]
    monkeypatch.delenv("CMAKE_ARGS")
    install.install_project([], rebuild=True)
    assert pop_uv_calls(tmp_path) == ["build", "install"]
    assert "-DGGML_VULKAN=ON" in (tmp_path / "cmake_args").read_text()


def test_failed_compilation_reports_log_and_resumes(clone, monkeypatch, capsys):
    monkeypatch.setenv("MOCK_FAILURE", "build")
    with pytest.raises(install.InstallError, match=r"b\.cpp:1: error"):
        install.install_project([])
    monkeypatch.delenv("MOCK_FAILURE")
    install.install_project([])
    assert "100% (2 of 2 steps)" in capsys.readouterr().out


def test_objects_are_not_reused_for_another_device(clone, add_program, monkeypatch, capsys):
    monkeypatch.setenv("MOCK_FAILURE", "build")
    with pytest.raises(install.InstallError):
        install.install_project([])
    add_nvidia_gpus(add_program)
    add_program("nvcc")
    with pytest.raises(install.InstallError, match="make rebuild CMAKE_ARGS=-DGGML_CUDA=OFF"):
        install.install_project([])
    assert capsys.readouterr().out.count("1 of 2 steps") == 2


def test_failed_package_install_is_retried_without_compiling(clone, tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_FAILURE", "install")
    with pytest.raises(subprocess.CalledProcessError):
        install.install_project([])
    pop_uv_calls(tmp_path)
    monkeypatch.delenv("MOCK_FAILURE")
    install.install_project([])
    assert pop_uv_calls(tmp_path) == ["install"]


def test_corrupt_download_is_rejected(clone, tmp_path):
    (tmp_path / "sdist.tar.gz").write_bytes(b"truncated")
    with pytest.raises(install.InstallError, match="sha256"):
        install.install_project([])


def test_missing_compiler_and_unknown_extra_are_reported(clone, tmp_path):
    (tmp_path / "bin" / "c++").unlink()
    with pytest.raises(install.InstallError, match=r"needs a C\+\+ compiler"):
        install.install_project([])
    with pytest.raises(install.InstallError, match="Unknown extra: trian"):
        install.install_project(["trian"])


def create_venv(clone):
    command = ["sh", clone / "scripts" / "create_venv.sh"]
    return subprocess.run(command, capture_output=True, text=True)


def test_venv_with_different_python_version_is_replaced_once(clone, add_program):
    (clone / ".venv" / "bin").mkdir()
    add_program("old-python", "echo Python 3.11.2").rename(clone / ".venv" / "bin" / "python")
    assert "Creating .venv" in create_venv(clone).stdout
    assert (clone / ".venv" / "bin" / "python").samefile(sys.executable)
    result = create_venv(clone)
    assert (result.returncode, result.stdout) == (0, "")


def test_outdated_uv_is_replaced_by_pip_download(clone, add_program, tmp_path):
    add_program("new-uv", MOCK_UV)
    add_program("uv", "echo uv 0.4.0")
    result = create_venv(clone)
    assert result.returncode == 1
    assert "Could not download uv" in result.stderr

    add_program("python3", f"mkdir bin && cp {tmp_path}/bin/new-uv bin/uv")
    assert create_venv(clone).returncode == 0
    assert MOCK_UV in (clone / ".venv" / "bin" / "uv").read_text()
