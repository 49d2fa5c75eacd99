# shellcheck shell=bash
# Shared by the scripts in tools/ and .ci/.

ROOT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

say() {
    echo "tools/${0##*/}: $1" >&2
}

# fail MESSAGE [EXIT_CODE]
fail() {
    say "$1"
    exit "${2:-1}"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "there is no sudo; run this as root: $*"
    fi
}

# configure FOLDER [CMAKE_OPTION...]: a folder that exists keeps its generator and its other options.
configure() {
    local options=(-S "$ROOT" -B "$ROOT/$1" --log-level=WARNING "${@:2}")
    [[ -e $ROOT/$1/CMakeCache.txt ]] || options+=(-G Ninja)
    [[ -z ${TALKMAP_WERROR:-} ]] || options+=("-DTALKMAP_WERROR=$TALKMAP_WERROR")
    quietly cmake "${options[@]}"
}

# build FOLDER [TARGET]: shows progress on a terminal.
build() {
    local command=(cmake --build "$ROOT/$1" --parallel "$(nproc)" --target "${2:-all}")
    if [[ -t 2 ]]; then
        "${command[@]}" >&2
    else
        quietly "${command[@]}"
    fi
}

# Shows a command's output, on standard error, only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) || {
        echo "$output" >&2
        return 1
    }
}
