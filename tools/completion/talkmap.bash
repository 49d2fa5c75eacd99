# shellcheck shell=bash
# Bash completion for talkmap. The commands, flags and fixed values come from the binary's own help, so they are
# always those of the version that is being run.

_talkmap_commands() {
    "$1" help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

# Prints a line for each name of each flag of a command: the name, then its value as the help shows it, if any.
_talkmap_flags() {
    local line pattern='^  ((-.),|   ) (--[^ ]+)( ([^ ]+))?'
    "$1" help "$2" 2>/dev/null | while IFS= read -r line; do
        [[ $line =~ $pattern ]] || continue
        echo "${BASH_REMATCH[3]} ${BASH_REMATCH[5]}"
        [[ -z ${BASH_REMATCH[2]} ]] || echo "${BASH_REMATCH[2]} ${BASH_REMATCH[5]}"
    done
}

# What `task` takes after its own name, or after `start`.
_talkmap_task_words() {
    case $2 in
    task) "$1" help task 2>/dev/null | sed -n '1s/.*\] \([a-z|]*\) .*/\1/p' | tr '|' ' ' ;;
    start) "$1" help task 2>/dev/null | sed -n 's/^Types: //p' ;;
    esac
}

_talkmap_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_talkmap_offer_files() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$1")
}

_talkmap() {
    local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]}
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local name value names=--help wanted=
    COMPREPLY=()

    if ((COMP_CWORD == 1)); then
        _talkmap_offer "$(_talkmap_commands "$program") --help --version" "$current"
        return
    fi
    # Bash splits `--format=json` into three words.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    while read -r name value; do
        names+=" $name"
        [[ $name != "$previous" ]] || wanted=$value
    done < <(_talkmap_flags "$program" "$command")

    case $wanted in
    *'|'*) _talkmap_offer "${wanted//|/ }" "$current" ;;
    EVENT) _talkmap_offer "$("$program" help profile 2>/dev/null | sed -n 's/.*\(any process\|also has\)://p' | tr -d ,)" "$current" ;;
    FILE | PATH) _talkmap_offer_files "$current" ;;
    INTERFACE) _talkmap_offer "$(compgen -G '/sys/class/net/*' | sed 's|.*/||')" "$current" ;;
    PID) _talkmap_offer "$(compgen -G '/proc/[0-9]*' | sed 's|.*/||')" "$current" ;;
    ?*) ;;
    *)
        if [[ $current == -* ]]; then
            _talkmap_offer "$names" "$current"
        elif [[ $command == help ]]; then
            _talkmap_offer "$(_talkmap_commands "$program")" "$current"
        elif [[ $command == task ]]; then
            _talkmap_offer "$(_talkmap_task_words "$program" "$previous")" "$current"
        elif [[ $("$program" help "$command" 2>/dev/null | sed -n 1p) == *'[FLAGS]' ]]; then
            _talkmap_offer "$names" "$current"
        else
            _talkmap_offer_files "$current"
        fi
        ;;
    esac
}

complete -F _talkmap talkmap
