package http

import (
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A batcher is a plugin of which only the traits are used.
type batcher struct {
	connector.Plugin
	batch abi.Batch
}

func (b *batcher) Traits() abi.Traits { return abi.Traits{Batch: b.batch} }

func TestWhichRequestsAreJoined(t *testing.T) {
	class := Connectors()[0]
	given, _ := settings.Parse(class.Settings, map[string]string{"http.url": "http://h/a/long/path/that/is/no/part/of/the/body"})
	sink, err := class.NewSink(connector.Config{Settings: given, SetVariables: func([]abi.Variable) {}, IsFromProvider: func(string) bool { return false }})
	if err != nil {
		t.Fatal(err)
	}
	batch := abi.Batch{MaxRecords: 3, MaxBytes: len("[aaaa,bbbb]"), Prefix: "[", Separator: ",", Suffix: "]"}
	plugin, otherBuild := &batcher{batch: batch}, &batcher{batch: batch}

	// Each word is a body. PUT, none and swap change the method, leave the body out, and change the build.
	for words, want := range map[string]string{
		"a b c d":             "[a,b,c] [d]",
		"aaaa bbbb c":         "[aaaa,bbbb] [c]",
		"aaaa bbbbb":          "[aaaa] [bbbbb]",
		"larger-than-a-batch": "[larger-than-a-batch]",
		"a PUT b":             "[a] [PUT] [b]",
		"a none none b":       "[a]   [b]",
		"a swap":              "[a] [swap]",
	} {
		var sent []string
		var taken []*message
		var first connector.Message
		size := 0
		flush := func() {
			sent = append(sent, string(join(taken).Body))
			taken, size = nil, 0
		}
		for word := range strings.FieldsSeq(words) {
			request, r := abi.Request{Body: []abi.Value{abi.String(word)}}, connector.Record{Plugin: plugin}
			switch word {
			case "PUT":
				request.Method = word
			case "none":
				request.Body = nil
			case "swap":
				r.Plugin = otherBuild
			}
			request.AppendTo((*abi.Builder)(&r.Value.Value))
			next, err := sink.Prepare(&r)
			if err != nil {
				t.Fatal(err)
			}
			if len(taken) > 0 && !joins(&first, &next, len(taken), size) {
				flush()
			}
			if len(taken) == 0 {
				first = next
			}
			taken, size = append(taken, next.Payload.(*message)), size+next.Size
		}
		flush()
		if got := strings.Join(sent, " "); got != want {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
}
