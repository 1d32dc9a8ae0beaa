package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const connectorTutorial = "connector-tutorial.md"

var (
	apiAddress  = regexp.MustCompile(`the API listens on (\S+)`)
	storedOrder = regexp.MustCompile(`PUT /orders/(\S+) (\S+) \(\d+ stored\)`)
	orderCount  = regexp.MustCompile(`(\d+) orders were written`)
	// shellOperator matches what would hide a second command in a line.
	shellOperator = regexp.MustCompile("[;|`]|&[^\n]|\\$\\(")
)

func TestTheTutorialsSinkTakesThreeCommandsAndUnder60Lines(t *testing.T) {
	_, section, _ := strings.Cut(readPage(t, connectorTutorial), "\n## The sink\n")
	section, _, _ = strings.Cut(section, "\n## ")
	text := map[string]string{}
	for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
		text[block[1]] += block[2]
	}
	if commands := text["sh"]; strings.Count(commands, "\n") != 3 || shellOperator.MatchString(commands) {
		t.Errorf("want three commands, got:\n%s", commands)
	}
	if lines := strings.Count(text["go"]+text["properties"], "\n"); text["go"] == "" || lines >= 60 {
		t.Errorf("the sink and its configs have %d lines", lines)
	}
}

func TestTheTutorialsSinkLosesNothingInItsSwap(t *testing.T) {
	// The API gets a free port, and runs in the background in place of a terminal of its own.
	out := followAdapted(t, connectorTutorial, func(block, printed string) string {
		address := "127.0.0.1:0"
		if match := apiAddress.FindStringSubmatch(printed); match != nil {
			address = match[1]
		}
		return strings.NewReplacer("listens on 127.0.0.1:8080", "listens on", "127.0.0.1:8080", address, "go run api.go", "go run api.go &").Replace(block)
	})

	var ids []string
	var hasCurrency []bool
	for _, order := range storedOrder.FindAllStringSubmatch(out, -1) {
		ids = append(ids, order[1])
		hasCurrency = append(hasCurrency, strings.Contains(order[2], "EUR"))
	}
	var written int
	if _, err := fmt.Sscan(orderCount.FindString(out), &written); err != nil {
		t.Fatal("the count of orders:", err)
	}
	var want []string
	for n := 1; n < written; n++ {
		want = append(want, fmt.Sprint("A-", n))
	}
	want = append(want, "last")
	if !slices.Equal(ids, want) {
		t.Errorf("want each of %d orders once and in order, got %v", written, ids)
	}
	if builds := slices.Compact(hasCurrency); !slices.Equal(builds, []bool{false, true}) {
		t.Errorf("want the old build's orders and then the new one's, got these runs with a currency: %v", builds)
	}
	if strings.Contains(out, "[WARN]") || strings.Contains(out, "warning") {
		t.Error("want no warning")
	}
}
