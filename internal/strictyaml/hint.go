package strictyaml

import (
	"bytes"
	"fmt"
)

// syntaxHint looks for characters that editors and chat windows often put into YAML, in a file that did not parse. It
// returns a clause to append to the parser's message, or "".
func syntaxHint(text []byte) string {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		switch {
		case bytes.HasPrefix(line, []byte("```")):
			return fmt.Sprintf("; line %d is a Markdown fence, so remove it", number)
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return fmt.Sprintf("; line %d is indented with a tab, and YAML needs spaces", number)
		case bytes.ContainsRune(line, '\u00a0'):
			return fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", number)
		}
	}
	return ""
}
