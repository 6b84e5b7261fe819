# Completion of tirc's command line, for bash. It asks tirc for the words, so they are never stale.

# The values that option $2 of the command $1 takes, if they can be listed.
_tirc_values() {
    case $2 in
    --passes | --disable-pass | --print-after)
        "$1" --list-passes | sed -n '1,/^$/s/^\([a-z][a-z-]*\) .*/\1/p' ;;
    *)
        "$1" "$2=?" --version 2>&1 | sed -n "/a number/d; s/,//g; s/ or / /; s/.* takes \(.*\) not '?'.*/\1/p" ;;
    esac
}

_tirc() {
    local tirc=${1/#\~/$HOME} word=$2 line=${COMP_LINE:0:COMP_POINT} words
    local whole=${line##*[[:space:]]} kept=
    if [[ $whole == --*=* ]]; then
        words=$(_tirc_values "$tirc" "${whole%%=*}")
        [[ $word == = ]] && word=
        [[ $word == *,* ]] && kept=${word%,*},
    elif [[ $whole == -* ]]; then
        words=$("$tirc" --help | sed -n '/^compiling:/,$p' | grep -oE -- ' --?[a-zA-Z][a-z0-9-]*=?')
    elif ((COMP_CWORD == 1)); then
        words=$("$tirc" --help | sed -n '1,/^$/s/^ *tirc \([a-z]*\) .*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -P "$kept" -W "$words" -- "${word#"$kept"}" | sort -u)
    if [[ $whole != -* ]] && ((${#COMPREPLY[@]} > 0)); then
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
    fi
    [[ ${COMPREPLY[*]} == *= ]] && compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _tirc tirc
