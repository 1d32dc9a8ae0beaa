package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/guesttest"
)

var (
	fenced   = regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]*\\]\\([^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInURL = regexp.MustCompile(`[^\w -]`)
)

func TestEachLinkInTheDocsLeadsSomewhere(t *testing.T) {
	prose := func(path string) string {
		text, _ := os.ReadFile(path) // It may be a folder.
		return fenced.ReplaceAllString(string(text), "")
	}
	pages, _ := filepath.Glob(filepath.Join(guesttest.Root(), "docs", "*.md"))
	readme := filepath.Join(guesttest.Root(), "README.md")
	for _, page := range pages {
		if !strings.Contains(prose(readme), "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not list %s", filepath.Base(page))
		}
	}
	for _, page := range append(pages, readme, filepath.Join(guesttest.Root(), "CONTRIBUTING.md")) {
		for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
			target, anchors := page, []string{""}
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			for _, h := range heading.FindAllStringSubmatch(prose(target), -1) {
				anchors = append(anchors, strings.ReplaceAll(notInURL.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			if _, err := os.Stat(target); err != nil || !slices.Contains(anchors, match[2]) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), match[0])
			}
		}
	}
}
