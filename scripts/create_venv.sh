#!/bin/sh
# Ensures that .venv has the Python version in .python-version, and uv as .venv/bin/uv.
set -eu
cd "$(dirname "$0")/.."
version=$(cat .python-version)

has_expected_python() {
    case $(.venv/bin/python --version 2>/dev/null) in
        "Python $version".*) return 0 ;;
        *) return 1 ;;
    esac
}

# Releases before 0.9 cannot download Python 3.14.
is_supported_uv() {
    case $("$1" --version 2>/dev/null) in
        "uv 0."[0-8].*) return 1 ;;
        "uv "*) return 0 ;;
        *) return 1 ;;
    esac
}

# Writes $1/bin/uv. Runs outside the repository, where pyenv would apply .python-version.
download_uv() (
    cd "$1"
    python3 -m pip install --quiet --target . uv ||
        { python3 -m venv . && bin/python -m pip install --quiet uv; } ||
        curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL="$1/bin" sh
)

if has_expected_python && [ -x .venv/bin/uv ]; then
    exit 0
fi

temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
trap 'exit 130' INT TERM
uv=$temporary_directory/uv

if is_supported_uv .venv/bin/uv; then
    cp -P .venv/bin/uv "$uv"
elif is_supported_uv uv; then
    ln -s "$(command -v uv)" "$uv"
else
    echo "Downloading uv."
    uv=$temporary_directory/bin/uv
    download_uv "$temporary_directory" >"$temporary_directory/log" 2>&1 || true
    if ! is_supported_uv "$uv"; then
        cat "$temporary_directory/log" >&2
        echo "Could not download uv. Install it (https://docs.astral.sh/uv/) and run make again." >&2
        exit 1
    fi
fi

if ! has_expected_python; then
    echo "Creating .venv with Python $version."
    rm -rf .venv
    "$uv" venv --quiet --python "$version" .venv
fi
mv -f "$uv" .venv/bin/uv
