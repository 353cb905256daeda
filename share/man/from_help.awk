# Copies the template of the man page, and puts what ./mpitrace says of each of its commands in
# place of the line @COMMANDS@.

function roff(text) {
    sub(/^ +/, "", text)
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

# Begins a paragraph, an option or a display, unless one of that kind is open.
function begin(kind) {
    if (kind == open && kind != "option")
        return
    if (open == "display")
        print ".fi\n.RE"
    open = kind
    if (kind == "text")
        print ".PP"
    else if (kind == "option")
        print ".TP"
    else if (kind == "display")
        print ".RS 2\n.nf"
}

function convert(line,    term) {
    if (line == "") {
        begin("")
    } else if (sub(/^(Usage:|  or: ) /, "", line)) {
        print ".B " roff(line) "\n.br"
    } else if (match(line, /^ +(-., )?--[a-z-]+( [A-Z][A-Z,.]*)?( +MPITRACE_[A-Z_]+)?/)) {
        begin("option")
        term = substr(line, 1, RLENGTH)
        sub(/ +MPITRACE_/, ", MPITRACE_", term)
        print ".B " roff(term)
        if (length(line) > RLENGTH)
            print roff(substr(line, RLENGTH + 1))
    } else if (open == "option" && line ~ /^ /) {
        print roff(line)
    } else {
        begin(line ~ /^ / ? "display" : "text")
        print roff(line)
    }
}

function describe(name,    help, line) {
    help = "./mpitrace " name " --help"
    print ".SS " name
    while ((help | getline line) > 0)
        convert(line)
    begin("")
    close(help)
    described++
}

$0 == "@COMMANDS@" {
    while (("./mpitrace --help" | getline) > 0) {
        if (listing && NF)
            describe($1)
        else
            listing = $0 == "Commands:"
    }
    if (!described)
        exit 1
    next
}

{
    sub(/@VERSION@/, version)
    print
}
