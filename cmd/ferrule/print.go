package main

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printable makes text from a worker or a plugin safe for one line of a terminal.
// Line breaks and tabs become spaces, and other characters that do not print become escapes such as \x1b.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			safe.WriteByte(' ')
		case unicode.IsGraphic(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// printLine prints one line that is [printable].
func printLine(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, printable(fmt.Sprintf(format, args...)))
}

// printTable prints rows in aligned columns, with each cell [printable].
func printTable(out io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // Nobody is left to tell.
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord writes a text so that it can be pasted into a command line.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// shellPath is [shellWord] for a path, which must not look like a flag.
func shellPath(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return shellWord(path)
}

// inWords turns one of the API's constants, such as rolled_back, into words.
func inWords(constant string) string { return strings.ReplaceAll(constant, "_", " ") }

// withReason joins a text and a reason that may be empty.
func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + ": " + reason
}
