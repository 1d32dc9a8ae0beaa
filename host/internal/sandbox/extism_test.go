package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func loadTiny(t testing.TB, log hclog.Logger, wasm []byte) *Module {
	t.Helper()
	module, err := NewEngine(roomy, "", 0, log).Load(t.Context(), "plugins/Tiny@1.2.wasm", wasm)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

var order = abi.Record{
	Topic: "t", Partition: 1, Offset: 2, Timestamp: 3,
	Key:     abi.Data{Value: abi.Int(abi.KindInt8, 7)},
	Value:   abi.Data{Value: abi.Map(abi.String("a"), abi.Float(abi.KindFloat64, 1.5))},
	Headers: []abi.Header{{Name: "h", Data: abi.Data{Value: abi.Bytes([]byte{1})}}},
}

const orderJSON = `{"topic":"t","partition":1,"offset":2,"timestamp":3,"key":7,"value":{"a":1.5},"headers":[{"name":"h","value":"AQ=="}]}`

// summary gives an answer's verdict, or else the parts that it writes.
func summary(a Answer) string {
	var parts []string
	for _, r := range a.Results {
		parts = append(parts, "record")
		if r.Parts&abi.PartMeta != 0 {
			parts = append(parts, fmt.Sprintf("%s[%d] at %d", r.Topic, r.Partition, r.Timestamp))
		}
		if r.Parts&abi.PartKey != 0 {
			parts = append(parts, "key "+string(jsonvalue.Append(nil, r.Key.Value)))
		}
		if r.Parts&abi.PartValue != 0 {
			parts = append(parts, "value "+string(jsonvalue.Append(nil, r.Value.Value)))
		}
		for _, h := range r.Headers {
			parts = append(parts, fmt.Sprintf("%s:%v", h.Name, h.Kind()))
		}
	}
	return map[abi.Verdict]string{abi.Unchanged: "holds", abi.Dropped: "dropped", abi.Failed: fmt.Sprint("failed: ", a.Err)}[a.Verdict] + strings.Join(parts, " ")
}

func TestWhatAnExtismPluginReturns(t *testing.T) {
	type tiny = guesttest.Tiny
	const echo, fail = "call input_offset call input_length call output_set i32.const 0 return", "call error_set i32.const 1 return"
	for _, c := range []struct {
		tiny
		want string
	}{
		{tiny{Before: "call input_offset " + fail}, "failed: " + orderJSON},
		{tiny{Before: "i32.const -2 return"}, "failed: it returned the status -2"},
		{tiny{Before: echo}, "record t[1] at 3 h:bytes"},
		{tiny{Output: `{}`}, "record"},
		{tiny{Output: `null`}, "dropped"},
		{tiny{Output: `[]`}, "dropped"},
		{tiny{Output: `{"topic":"u","offset":9,"key":7,"value":null}`}, "record u[1] at 3 value null"},
		{tiny{Output: `[{"key":"7"},{"partition":-1,"timestamp":4}]`}, `record key "7" record t[-1] at 4`},
		{tiny{Output: `{"headers":[{"name":"new","value":true},{"name":"h","value":"AQ=="},{"name":"h","value":"Ag=="}]}`}, "record new:boolean h:bytes h:string"},
		{tiny{Role: abi.Predicate, Output: `true`}, "holds"},
		{tiny{Role: abi.Predicate, Output: `false`}, "dropped"},

		{tiny{Role: abi.Predicate, Output: `null`}, "crash: must be true or false"},
		{tiny{Before: "i32.const 0 return"}, "crash: it set no output"},
		{tiny{Output: `{"card":"secret"}`}, `crash: a new value goes under "value"`},
		{tiny{Output: `[7]`}, "crash: must be a record"},
		{tiny{Output: `{"topic":null}`}, `crash: "topic" in its output: it must be a string`},
		{tiny{Output: `{"partition":2147483648}`}, `crash: "partition" in its output`},
		{tiny{Output: `{"timestamp":1.5}`}, `crash: "timestamp" in its output`},
		{tiny{Output: `{"headers":{"h":1}}`}, `crash: "headers" in its output`},
		{tiny{Output: `{"headers":[{"name":"h"}]}`}, `crash: "headers" in its output`},
		{tiny{Output: `{"value":` + strings.Repeat("[", 17) + strings.Repeat("]", 17) + `}`}, `crash: "value" in its output`},
		{tiny{Before: guesttest.Block("no card") + "local.get x call error_set unreachable"}, "crash: it crashed: panic: no card (in transform)"},
	} {
		in, err := loadTiny(t, discard, c.Extism()).Instantiate(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		role := map[bool]abi.Role{false: abi.Transform, true: abi.Predicate}[c.Role == abi.Predicate]
		stage, err := in.Configure(t.Context(), role, "Tiny", nil)
		if err != nil {
			t.Fatal(err)
		}
		answers, err := process(t.Context(), in, &Call{Steps: []Step{{Stage: stage.Handle}}, Needs: stage.Needs}, order, order)
		if reason, crashes := strings.CutPrefix(c.want, "crash: "); crashes {
			if crash, ok := errors.AsType[*Crash](err); !ok || !strings.Contains(crash.Reason, reason) || strings.Contains(crash.Reason, "secret") {
				t.Errorf("%+v: got %v, want a crash with %q", c.tiny, err, reason)
			}
		} else if err != nil || summary(answers[0]) != c.want || summary(answers[1]) != c.want {
			t.Errorf("%+v: got %q, %v, want %q", c.tiny, summary(answers[0]), err, c.want)
		}
		in.Close()
		if in.MemoryBytes() != 0 {
			t.Errorf("%d bytes are left", in.MemoryBytes())
		}
	}
}

func TestEachExtismStageHasItsOwnConfigAndAllShareTheMemoryLimit(t *testing.T) {
	var out bytes.Buffer
	tiny := guesttest.Tiny{Before: guesttest.Block("greeting") + "local.get x call config_get call log_warn"}
	module := loadTiny(t, hclog.New(&hclog.LoggerOptions{Output: &out, Level: hclog.Debug, DisableTime: true}), tiny.Extism())
	greeting := func(text string) abi.Settings { return abi.Settings(abi.Map(abi.String("greeting"), abi.String(text))) }
	in, first := configured(t, module, "Tiny", greeting("hello"))
	one := in.MemoryBytes()
	second, err := in.Configure(t.Context(), abi.Transform, "Tiny", greeting("goodbye"))
	for _, call := range []*Call{first, {Steps: []Step{{Stage: second.Handle}}}} {
		_, callErr := process(t.Context(), in, call, order)
		err = errors.Join(err, callErr)
	}
	const line = "[WARN]  plugin says: file=plugins/Tiny@1.2.wasm plugin=Tiny text="
	if err != nil || out.String() != line+"hello\n"+line+"goodbye\n" || in.MemoryBytes() != 2*one {
		t.Fatalf("error %v, %d bytes after %d, and the log:\n%s", err, in.MemoryBytes(), one, &out)
	}
	for range roomy.Memory / one {
		_, err = in.Configure(t.Context(), abi.Transform, "Tiny", nil)
		if err != nil {
			break
		}
	}
	if err == nil || !strings.Contains(err.Error(), "plugin.memory.max.bytes") {
		t.Errorf("got %v", err)
	}
}

func TestAnExtismPluginIsInitializedOnce(t *testing.T) {
	tiny := guesttest.Tiny{
		Initialize: "i32.const 0 i32.const 0 i32.load i32.const 1 i32.add i32.store",
		Before:     "i32.const 0 i32.load return",
	}
	in, call := configured(t, loadTiny(t, discard, tiny.Extism()), "Tiny", nil)
	if answers, err := process(t.Context(), in, call, order, order); err != nil || summary(answers[1]) != "failed: it returned the status 1" {
		t.Errorf("got %v, %v", answers, err)
	}
}

func TestExtismFilesThatAreRefused(t *testing.T) {
	for want, c := range map[string]struct {
		name string
		tiny guesttest.Tiny
	}{
		"exports no function called":           {"Tiny.wasm", guesttest.Tiny{Role: "greet"}},
		"must be named TYPE.wasm":              {"@1.wasm", guesttest.Tiny{}},
		`imports "log" from "ferrule_v1", and`: {"Tiny.wasm", guesttest.Tiny{Before: "i32.const 0 i32.const 0 i32.const 0 call log"}},
	} {
		if _, err := NewEngine(roomy, "", 0, discard).Load(t.Context(), c.name, c.tiny.Extism()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// FuzzExtismOutput feeds the host whatever an Extism plugin might return.
func FuzzExtismOutput(f *testing.F) {
	f.Add([]byte(orderJSON))
	f.Add([]byte(`[{"key":[1e400]},{"headers":[{"name":"\ud800","value":{}}]}]`))
	f.Fuzz(func(t *testing.T, output []byte) {
		j := newRecordJSON(4)
		j.write(&order)
		answer, _ := j.read(abi.Transform, &order, output, &Arena{}, maxResults)
		for _, r := range answer.Results {
			var b abi.Builder
			abi.NewGuestCodec().AppendRecord(&b, &r.Record, r.Parts)
			if err := abi.NewHostCodec(4).CheckRecord(b); err != nil {
				t.Fatalf("a native plugin could not return this: %v", err)
			}
		}
	})
}
