/** Each script hands the typed words to `berth __complete` as arguments, and never evaluates them. */

const bash = `_berth() {
  local -a words=()
  local rest=\${COMP_LINE:0:COMP_POINT} piece line index
  # Bash splits at = and :, so the pieces with no space between them are joined again.
  for ((index = 0; index <= COMP_CWORD; index++)); do
    piece=\${COMP_WORDS[index]}
    if ((index == 0)) || [[ $rest == [[:space:]]* ]]; then words+=(''); fi
    rest=\${rest#"\${rest%%[![:space:]]*}"}
    words[\${#words[@]}-1]+=\${rest:0:\${#piece}}
    rest=\${rest:\${#piece}}
  done
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      :0) ;;
      :*) compopt +o default 2>/dev/null ;;
      *) COMPREPLY+=("\${line%%$'\\t'*}") ;;
    esac
  done < <(berth __complete "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _berth berth
`;

const zsh = `#compdef berth
_berth() {
  local -a answer candidates
  answer=("\${(@f)$(berth __complete "\${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  [[ $PREFIX == -*=* ]] && compset -P 1 '*='
  if [[ $answer[-1] == :0 ]]; then
    _files
  else
    candidates=("\${(@)\${(@)answer[1,-2]}/$'\\t'/:}")
    _describe berth candidates
  fi
}
if [[ $funcstack[1] == _berth ]]; then _berth; else compdef _berth berth; fi
`;

const fish = `function __berth_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l flag (string match -r -- '^-[^=]+=' "$current")
    set -l answer (berth __complete $words "$current" 2>/dev/null)
    if test "$answer[-1]" = :0
        set answer (__fish_complete_path (string replace -r -- '^-[^=]+=' '' "$current"))
    else
        set answer (string match -v -- ':*' $answer)
    end
    for candidate in $answer
        printf '%s\\n' "$flag$candidate"
    end
end
complete -c berth -f -a '(__berth_complete)'
`;

export const SCRIPTS = { bash, zsh, fish };
