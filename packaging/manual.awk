# Writes the manual page: its template, filled in from the output of --help.
# Usage: awk -v version=VERSION -f manual.awk HELP TEMPLATE

function escaped(text) {
    gsub(/-/, "\\-", text)
    return "\\&" text
}

# A term, then two or more spaces and what it means. A command's name may be padded too.
function entry(line,    gap) {
    sub(/^ +/, "", line)
    if (match(line, /^tirc [a-z]+  +/))
        sub(/  +/, " ", line)
    gap = match(line, /  +/)
    if (!gap)
        return ".TP\n.B " escaped(line) "\n\\&\n"
    return ".TP\n.B " escaped(substr(line, 1, gap - 1)) "\n" escaped(substr(line, gap + RLENGTH)) "\n"
}

NR == FNR {
    if (sub(/^usage:/, "") || (part == "usage" && /^ /)) {
        part = "usage"
        usage = usage entry($0)
    } else if (/^[a-z ]+:$/) {
        part = substr($0, 1, length($0) - 1)
        if (part != "examples")
            options = options ".SS " toupper(substr(part, 1, 1)) substr(part, 2) "\n"
    } else if (/^ /) {
        text = sub(/^    +/, "") ? escaped($0) "\n" : entry($0)
        if (part == "examples")
            examples = examples text
        else
            options = options text
    }
    next
}

$0 == "@USAGE@" { printf "%s", usage; next }
$0 == "@OPTIONS@" { printf "%s", options; next }
$0 == "@EXAMPLES@" { printf "%s", examples; next }
{ sub(/@VERSION@/, version); print }
