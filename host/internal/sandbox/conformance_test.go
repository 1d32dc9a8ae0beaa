package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func TestGoSDKConforms(t *testing.T) {
	conform(t, guesttest.Build(t, "testdata/guests/conformance/go"), true)
}

// A candidate is one of testdata/guests/conformance, loaded.
type candidate struct {
	*Module
	logged *bytes.Buffer
	// namesFields says that its SDK has the fields form.
	namesFields bool
}

func loadCandidate(t testing.TB, wasm []byte, metered bool) candidate {
	t.Helper()
	var logged bytes.Buffer
	log := hclog.New(&hclog.LoggerOptions{Output: &logged, JSONFormat: true})
	limits := roomy
	limits.Memory = 256 << 20
	engine := newEngine(limits, log)
	if !metered {
		engine = NewEngine(limits, guesttest.CacheDir()+"-unmetered", 1<<28, log)
		engine.instrument = func(_ context.Context, wasm []byte) ([]byte, error) { return wasm, nil }
	}
	module, err := engine.Load(t.Context(), "conformance.wasm", wasm)
	if err != nil {
		t.Fatal(err)
	}
	return candidate{Module: module, logged: &logged}
}

// conform is the suite that every SDK passes. Each check knows the exact answers,
// so a guest that passes both ways gives the same ones metered and unmetered.
func conform(t *testing.T, wasm []byte, namesFields bool) {
	for _, way := range []string{"metered", "unmetered"} {
		c := loadCandidate(t, wasm, way == "metered")
		c.namesFields = namesFields
		for name, check := range map[string]func(*testing.T){
			"manifest": c.describesItself, "settings": c.takesSettings, "log and clock": c.logsAndTellsTime, "panic": c.reportsPanics,
			"parts": c.changesEveryPart, "steps": c.followsSteps, "values": c.rebuildsValues, "sum": c.addsUp,
			"numbers": c.readsAnyNumber, "wrong kinds": c.makesUpNoValue, "fields": c.editsFields, "schema reset": c.forgetsSchemas,
		} {
			t.Run(way+"/"+name, check)
		}
		if namesFields {
			t.Run(way+"/fields form", c.usesTheFieldsForm)
		}
		if way == "metered" {
			t.Run("memory", c.keepsMemoryFlat)
		}
	}
}

// A session is one instance of a candidate.
type session struct {
	*Instance
	t testing.TB
}

func (c candidate) start(t testing.TB) session {
	t.Helper()
	in, err := c.Instantiate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	return session{in, t}
}

func (s session) stage(role abi.Role, typeName string, settings ...abi.Value) Stage {
	s.t.Helper()
	stage, err := s.Configure(s.t.Context(), role, typeName, abi.Settings(abi.Map(settings...)))
	if err != nil {
		s.t.Fatal(err)
	}
	return stage
}

func (s session) obey() Step { return Step{Stage: s.stage(abi.Transform, "Obey").Handle} }

// run takes the records through the steps, in as many calls as that needs.
func (s session) run(steps []Step, records ...abi.Record) (all []Answer) {
	s.t.Helper()
	call := &Call{Steps: steps, Needs: Needs{Reads: abi.AllParts, Writes: abi.AllParts}}
	for len(all) < len(records) {
		answers, err := process(s.t.Context(), s.Instance, call, records[len(all):]...)
		if err != nil {
			s.t.Fatal(err)
		}
		all = append(all, answers...)
	}
	return all
}

// want fails unless the answer replaces its record with these, in every part.
func (s session) want(got Answer, want ...abi.Record) {
	s.t.Helper()
	results := make([]abi.Record, len(got.Results))
	for i, r := range got.Results {
		results[i] = r.Record
	}
	if !bytes.Equal(canonical(results), canonical(want)) {
		s.t.Errorf("verdict %d (%v)\n got %.2000q\nwant %.2000q", got.Verdict, got.Err, canonical(results), canonical(want))
	}
}

// canonical encodes records so that equal schemas give equal bytes.
func canonical(records []abi.Record) (b abi.Builder) {
	codec := abi.NewHostCodec(roomy.Depth)
	for i := range records {
		codec.AppendRecord(&b, &records[i], abi.AllParts)
	}
	codec.AppendSchemas(&b)
	return b
}

func command(topic string, key, value abi.Value) abi.Record {
	return abi.Record{Topic: topic, Partition: abi.None, Offset: abi.None, Timestamp: abi.None, Key: abi.Data{Value: key}, Value: abi.Data{Value: value}}
}

func (c candidate) describesItself(t *testing.T) {
	want := abi.Manifest{Name: "conformance", Version: "1.2.3", Provides: []abi.Provided{
		{Role: abi.Transform, Types: []string{"Obey", "Do"}, Doc: "Does what the topic says, with the key as its argument."},
		{Role: abi.Predicate, Types: []string{"TopicIs"}, Settings: []abi.Setting{{Name: "topic", Required: true}}},
		{Role: abi.Mapper, Types: []string{"Echo"}, Settings: []abi.Setting{
			{Name: "size", Doc: "How größe.", Default: "small", Choices: []string{"small", "large"}},
			{Name: "secret", Type: abi.TypePassword},
			{Name: "flag", Type: abi.TypeBoolean, Deprecated: "size"},
			{Name: "count", Type: abi.TypeInt, Min: -1, Max: 1 << 40},
			{Name: "ratio", Type: abi.TypeDouble},
			{Name: "names", Type: abi.TypeList},
		}},
		{Role: abi.Transform, Types: []string{"Mask"}},
	}}
	if c.namesFields {
		want.Provides = append(want.Provides,
			abi.Provided{Role: abi.Transform, Types: []string{"Script"}, Settings: []abi.Setting{{Name: "lines", Type: abi.TypeList}}},
			abi.Provided{Role: abi.Predicate, Types: []string{"HasField"}, Settings: []abi.Setting{{Name: "path"}}})
	}
	got := abi.DecodeManifest(c.Manifest.Encode())
	for _, p := range got.Provides {
		for i := range p.Settings {
			if p.Settings[i].Type == abi.TypeString {
				p.Settings[i].Type = "" // which means the same
			}
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func (c candidate) takesSettings(t *testing.T) {
	s, text := c.start(t), abi.String
	given := []abi.Value{text("large"), abi.Bool(true), abi.Bool(true), abi.Int(abi.KindInt64, 1<<40), abi.Float(abi.KindFloat64, -0.1), abi.Array(text("a"), text("é"))}
	full := s.stage(abi.Mapper, "Echo", text("size"), given[0], text("secret"), text(""), text("flag"), given[2], text("count"), given[3], text("ratio"), given[4], text("names"), given[5])
	_, refusal := s.Configure(t.Context(), abi.Mapper, "Echo", abi.Settings(abi.Map(text("count"), abi.Int(abi.KindInt64, 13))))
	if fmt.Sprint(refusal) != "count: is unlucky\nflag: does not help" {
		t.Errorf("the refusal is %v", refusal)
	}
	if _, err := s.Configure(t.Context(), abi.Predicate, "Echo", nil); !strings.Contains(fmt.Sprint(err), "provides no predicate Echo") {
		t.Errorf("in another role: %v", err)
	}
	bare := s.stage(abi.Mapper, "Echo")
	unset := []abi.Value{text(""), abi.Bool(false), abi.Bool(false), abi.Int(abi.KindInt64, 0), abi.Float(abi.KindFloat64, 0), abi.Array()}

	// Each stage keeps its own, whatever has been through the guest's buffers since.
	for range 2 {
		for handle, want := range map[uint32][]abi.Value{full.Handle: given, bare.Handle: unset} {
			got := s.run([]Step{{Stage: handle}}, command("t", nil, abi.Bytes(make([]byte, 1000))))[0]
			if len(got.Results) != 1 || got.Results[0].Parts != abi.PartValue || !bytes.Equal(got.Results[0].Value.Value, abi.Array(want...)) {
				t.Errorf("got %+v, want only the value %q", got, want)
			}
		}
	}
	for got, want := range map[Needs]Needs{
		full.Needs:                              {abi.PartKey | abi.PartValue, abi.PartValue, abi.FormDocument},
		s.stage(abi.Transform, "Obey").Needs:    {Reads: abi.AllParts, Writes: abi.AllParts},
		s.stage(abi.Predicate, "TopicIs").Needs: {Reads: abi.PartMeta},
	} {
		if got != want {
			t.Errorf("a stage needs %+v, want %+v", got, want)
		}
	}
}

func (c candidate) logsAndTellsTime(t *testing.T) {
	s, before := c.start(t), time.Now().UnixMilli()
	answers := s.run([]Step{s.obey()}, command("log", abi.String("grüß 😀"), nil), command("now", nil, nil))
	if got := answers[1].Results[0].Timestamp; got < before || got > time.Now().UnixMilli() {
		t.Errorf("the time is %d, and was %d", got, before)
	}
	if line := c.logged.String(); !strings.Contains(line, `"@level":"warn"`) || !strings.Contains(line, `"text":"grüß 😀"`) {
		t.Errorf("the log holds %s", line)
	}
}

func (c candidate) reportsPanics(t *testing.T) {
	s, calm := c.start(t), command("calm", nil, nil)
	call := &Call{Steps: []Step{s.obey(), s.obey()}, Needs: Needs{Reads: abi.AllParts}}
	_, err := process(t.Context(), s.Instance, call, calm, calm, command("split", abi.String("größer than 7"), abi.Array(abi.String("panic"))), calm)
	crash, ok := errors.AsType[*Crash](err)
	if !ok || !strings.Contains(crash.Reason, "größer than 7") || !strings.Contains(crash.Reason, "explode") || crash.Record != 2 || crash.Step != 1 {
		t.Fatalf("got %#v, want a crash at record 2 and step 1, with its message and function", err)
	}
}
