# shellcheck shell=bash
# Bash completion for mpitrace. Commands and options are read from --help, so they are never stale.

# _mpitrace_offer COMPGEN-ARGUMENT...: completes the caller's $word.
_mpitrace_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

# _mpitrace_section HEADING: the first word of each entry under that heading of the caller's $help.
_mpitrace_section() {
    sed -n "/^$1/,/^\$/s/^  \([a-z][a-z0-9]*\) .*/\1/p" <<<"$help"
}

# _mpitrace_value OPTION: the name that $help gives the option's value. Fails if it takes none.
_mpitrace_value() {
    local pattern=$'\n'" +(-., )?$1(, --[a-z-]+)? ([A-Z]+)[,[:space:]]"
    [[ $1 =~ ^-[a-z-]+$ && $help =~ $pattern ]] && echo "${BASH_REMATCH[3]}"
}

# _mpitrace_job_start: the place of the job's first word, if the cursor has reached it.
_mpitrace_job_start() {
    local i
    for ((i = 2; i <= COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) ((i < COMP_CWORD)) && echo $((i + 1)) && return ;;
        =) ((++i)) ;;
        -*) [[ ${COMP_WORDS[i + 1]-} == = ]] || ! _mpitrace_value "${COMP_WORDS[i]}" >/dev/null ||
            ((++i)) ;;
        *) echo "$i" && return ;;
        esac
    done
    return 1
}

_mpitrace() {
    local program=${1/#\~/$HOME} word=$2 option=$3 help value start
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == @(help|--help|-h) ]]; then
        help=$("$program" --help 2>/dev/null)
        _mpitrace_offer -W "$(_mpitrace_section Commands:) --help --version"
        return
    fi
    help=$("$program" --help "${COMP_WORDS[1]}" 2>/dev/null) || return 0
    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}

    # With nothing offered, Bash completes the name of a file.
    if [[ ${COMP_WORDS[1],,} == run ]] && start=$(_mpitrace_job_start); then
        ((start < COMP_CWORD)) || [[ $word == */* ]] || _mpitrace_offer -c
    elif value=$(_mpitrace_value "$option"); then
        if [[ $option == @(-f|--format) ]]; then
            local listed=${word%"${word##*,}"}
            word=${word##*,}
            _mpitrace_offer -P "$listed" -W "$(_mpitrace_section Formats:)"
        elif [[ $value != @(FOLDER|FILE) ]]; then
            compopt +o default 2>/dev/null || true
        fi
    elif [[ $word == -* ]]; then
        _mpitrace_offer -W "$(sed -n 's/^ \+\(-., \)\?\(--[a-z][a-z-]*\).*/\2/p' <<<"$help")"
    else
        compopt +o default -o dirnames 2>/dev/null || true
    fi
}

complete -o default -F _mpitrace mpitrace
