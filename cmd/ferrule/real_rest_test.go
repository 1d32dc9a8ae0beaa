//go:build real

package main

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// An exchange is one line of testdata/rest.calls, and a worker's answer to it.
type exchange struct {
	line string
	resttest.Answer
}

func (r rivalry) sameAnswers(t *testing.T) {
	script, err := os.ReadFile("testdata/rest.calls")
	if err == nil {
		err = os.WriteFile(filepath.Join(r.dir, "in"), []byte("one\ntwo\n"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	theirs := r.play(t, resttest.Connect(t, r.connectURL), string(script), "topic-of-connect")
	ours := r.play(t, r.ferrule(t, "answers"), string(script), "topic-of-ferrule")

	same, equal := 0, 0
	for i, connect := range theirs {
		ferrule := ours[i]
		statuses, mustEqual := strings.CutPrefix(strings.Fields(connect.line)[0], "=")
		got := fmt.Sprintf("%d/%d", connect.Status, ferrule.Status)
		if connect.Status == ferrule.Status {
			got, same = strconv.Itoa(connect.Status), same+1
		}
		if mustEqual {
			equal++
		}
		if got != statuses || !slices.Equal(shape(connect), shape(ferrule)) || mustEqual && connect.Text != ferrule.Text ||
			connect.Header.Get("Location") != ferrule.Header.Get("Location") {
			t.Errorf("%s\nConnect: %d %s %.600s\n%s\nFerrule: %d %s %.600s\n%s", connect.line,
				connect.Status, connect.Header.Get("Location"), connect.Text, shape(connect), ferrule.Status, ferrule.Header.Get("Location"), ferrule.Text, shape(ferrule))
		}
	}
	t.Logf("%d calls: %d with the same status, and %d of those with equal bodies", len(theirs), same, equal)
	if same < 60 {
		t.Fail()
	}
}

// play takes out of the answers what must differ between two workers: the address, the topic and the order of fields.
func (r rivalry) play(t *testing.T, api *resttest.Client, script, topic string) (all []exchange) {
	r.kafka.CreateTopic(topic, 1)
	fill := strings.NewReplacer("$DIR", r.dir, "$TOPIC", topic)
	settings := strings.NewReplacer(
		"$SINK", `"connector.class":"FileStreamSink","topics":"$TOPIC","file":"$DIR/out"`,
		"$SOURCE", `"connector.class":"FileStreamSource","topic":"$TOPIC","file":"$DIR/in"`)
	for line := range strings.SplitSeq(script, "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		words := append(strings.SplitN(fill.Replace(settings.Replace(line)), " ", 4), "")
		if words[0] == "await" {
			api.Await(words[1], words[2], strings.TrimPrefix(words[3], "-"))
			continue
		}
		var a resttest.Answer
		// Connect turns requests away while it rebalances, and says so.
		kafkatest.Eventually(t, line+" is taken", func() bool {
			a = api.Call(words[1]+" "+words[2], words[3])
			return a.Status != http.StatusConflict || words[0] == "409"
		})
		a.Header.Set("Location", strings.TrimPrefix(a.Header.Get("Location"), api.URL))
		if a.Body != nil {
			a.Text = strings.ReplaceAll(fmt.Sprintf("%#v", a.Body), topic, "$TOPIC")
		}
		all = append(all, exchange{line, a})
	}
	return all
}

// shape lists the path and the type of each field of a body, where all items of an array are one.
// Of the fields that may be null in any answer, only the presence counts.
func shape(e exchange) []string {
	paths := map[string]bool{}
	var walk func(path string, v any)
	walk = func(path string, v any) {
		paths[fmt.Sprintf("%s:%T", path, v)] = true
		switch v := v.(type) {
		case map[string]any:
			for name, field := range v {
				switch {
				case strings.HasSuffix(path, ".config"), path == "" && strings.HasSuffix(e.line, "/loggers/"):
					walk(path+".*", field)
				case slices.Contains([]string{"default_value", "group", "last_modified"}, name), strings.HasSuffix(path, ".value") && name == "value":
					paths[path+"."+name] = true
				case name == "tasks" && e.Status == http.StatusCreated: // Connect answers before it has made them.
					paths[fmt.Sprintf("%s.tasks:%T", path, field)] = true
				default:
					walk(path+"."+name, field)
				}
			}
		case []any:
			for _, item := range v {
				walk(path+"[]", item)
			}
		}
	}
	walk("", e.Body)
	return slices.Sorted(maps.Keys(paths))
}
