# shellcheck shell=bash
# Shared by the scripts in tools/ and .ci/.

ROOT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
JAVASCRIPT=$ROOT/tools/javascript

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

# Installs ESLint, TypeScript and OTLP's definitions, unless those of the lock file are there. The lint and the tests may
# both be at it.
install_npm_packages() {
    local stamp=$JAVASCRIPT/node_modules/installed-lock.json
    # shellcheck disable=SC2094 # the folder is opened only as a lock
    {
        flock 9
        cmp -s "$JAVASCRIPT/package-lock.json" "$stamp" && return
        say "installing the npm packages of tools/javascript"
        quietly npm ci --prefix "$JAVASCRIPT" --ignore-scripts --prefer-offline --no-audit --no-fund &&
            cp "$JAVASCRIPT/package-lock.json" "$stamp"
    } 9<"$JAVASCRIPT"
}

# Shows a command's output, on standard error, only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) || {
        echo "$output" >&2
        return 1
    }
}
