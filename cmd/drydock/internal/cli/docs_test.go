package cli

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const checkout = "../../../../"

// pagesMatching returns the files that the globs find in the checkout. Each glob must find some.
func pagesMatching(t *testing.T, globs ...string) []string {
	var pages []string
	for _, glob := range globs {
		more, err := filepath.Glob(checkout + glob)
		require.NoError(t, err)
		require.NotEmpty(t, more, glob)
		pages = append(pages, more...)
	}
	return pages
}

func readPage(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return string(text)
}

// eachInDocs searches the manual's Markdown pages for a pattern, and calls check with the submatches of each match.
func eachInDocs(t *testing.T, pattern string, check func(page string, groups []string)) {
	matches := 0
	for _, page := range pagesMatching(t, "*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md") {
		text := strings.ReplaceAll(readPage(t, page), "\\\n", "")
		for _, groups := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			check(page, groups)
			matches++
		}
	}
	require.NotZero(t, matches)
}

var shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)

func TestCommandsInTheDocsParse(t *testing.T) {
	eachInDocs(t, "(?s)```(?:sh|console)\n(.*?)```", func(page string, block []string) {
		for _, line := range regexp.MustCompile(`(?m)(?:^|^\$ |\| )drydock (.*)$`).FindAllStringSubmatch(block[1], -1) {
			words := shellWord.FindAllString(line[1], -1)
			if end := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word[:1], "#|>&") }); end >= 0 {
				words = words[:end]
			}
			for i := range words {
				words[i] = strings.Trim(words[i], `'"`)
			}
			command, rest, err := newSession(nil, io.Discard, io.Discard).root().Find(words)
			if assert.NoError(t, err, page) && assert.False(t, command.HasSubCommands(), "%s: %s", page, line[0]) {
				assert.NoError(t, command.ParseFlags(rest), "%s: %s", page, line[0])
				assert.NoError(t, command.ValidateArgs(command.Flags().Args()), "%s: %s", page, line[0])
				assert.NoError(t, command.ValidateRequiredFlags(), "%s: %s", page, line[0])
			}
		}
	})
}

func TestConfigurationsInTheDocsAreValid(t *testing.T) {
	t.Setenv("DRYDOCK_IMAGE", "drydock:1")
	files := []string{checkout + "examples/worker.yaml", checkout + "hack/demo.d/worker.yaml"}
	eachInDocs(t, "(?s)```yaml\n((?:image|targets|apps):.*?)```", func(page string, block []string) {
		files = append(files, filepath.Join(t.TempDir(), filepath.Base(page)))
		require.NoError(t, os.WriteFile(files[len(files)-1], []byte(block[1]), 0o600))
	})
	for _, file := range files {
		status, _, stderr := runMain("config", "check", file)
		assert.Zero(t, status, stderr)
	}
}

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(text string) []string {
	var anchors []string
	for _, title := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(title[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	eachInDocs(t, `\]\(([^):#]*)(?:#([^)]*))?\)`, func(page string, link []string) {
		path := page
		if link[1] != "" {
			path = filepath.Join(filepath.Dir(page), link[1])
		}
		_, err := os.Stat(path)
		if assert.NoError(t, err, page) && link[2] != "" {
			assert.True(t, slices.Contains(anchorsOf(readPage(t, path)), link[2]), "%s: %s", page, link[0])
		}
	})
}

func TestTheDocsIndexLinksToEveryPage(t *testing.T) {
	index := readPage(t, checkout+"docs/README.md")
	for _, page := range pagesMatching(t, "docs/*.md", "docs/design/*.md") {
		name := strings.TrimPrefix(filepath.ToSlash(page), checkout+"docs/")
		assert.True(t, name == "README.md" || strings.Contains(index, "]("+name), name)
	}
}

func TestDesignNotesInTheDocsSayThatTheyPromiseNothing(t *testing.T) {
	for _, page := range pagesMatching(t, "docs/architecture.md", "docs/design/*.md") {
		assert.True(t, strings.Contains(readPage(t, page), "It promises nothing"), page)
	}
}
