package textfile

import (
	"bytes"
	"fmt"
)

// YAMLHint points at what editors and chat windows put into YAML, for a file that did not parse. It is
// empty, or a clause to append to the parser's message.
func YAMLHint(text []byte) string {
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
