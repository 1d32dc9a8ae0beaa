package sandbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

func header(name string, value abi.Value) abi.Header {
	return abi.Header{Name: name, Data: abi.Data{Value: value}}
}

func (c candidate) changesEveryPart(t *testing.T) {
	s, text := c.start(t), abi.String
	typed := abi.Header{Name: "tÿped", Data: abi.Data{Value: abi.Int(abi.KindDate, 3), Schema: abi.SchemaOf(abi.Int(abi.KindDate, 3), false)}}
	move := abi.Record{
		Topic: "move", Partition: 6, Offset: 1 << 33, Timestamp: 1_700_000_000_000, Key: typed.Data,
		Value:   abi.Data{Value: abi.Map(abi.Bytes([]byte("customer")), abi.Null(), text("customer"), abi.Map(text("id"), text("ç7")))},
		Headers: []abi.Header{header("trace", text("1")), header("secret", text("x")), header("secret", nil), typed, header("trace", text("2"))},
	}
	moved := move
	moved.Topic, moved.Partition, moved.Timestamp, moved.Key = "moved.ç7", 7, move.Timestamp+move.Offset, abi.Data{Value: text("ç7")}
	moved.Headers = []abi.Header{move.Headers[0], typed, move.Headers[4], header("copy", text("2"))}

	empty := abi.Record{Topic: "move"}
	emptyMoved := abi.Record{Topic: "moved.", Partition: 1, Headers: []abi.Header{header("copy", nil)}}

	swap := command("swap", nil, text("v"))
	swap.Key = typed.Data
	swapped := swap
	swapped.Key, swapped.Value = swap.Value, swap.Key

	answers := s.run([]Step{s.obey()}, move, empty, swap)
	s.want(answers[0], moved)
	s.want(answers[1], emptyMoved)
	s.want(answers[2], swapped)
}

func (c candidate) followsSteps(t *testing.T) {
	s := c.start(t)
	obey, why := s.obey(), abi.String("ünknown")
	topicIs := func(topic string) uint32 {
		return s.stage(abi.Predicate, "TopicIs", abi.String("topic"), abi.String(topic)).Handle
	}
	plain := func(topic string) abi.Record { return command(topic, why, nil) }
	split := func(keep bool, topics ...string) abi.Record {
		var key abi.Value
		if keep {
			key = abi.String("kept")
		}
		var items []abi.Value
		for _, topic := range topics {
			items = append(items, abi.String(topic))
		}
		return command("split", key, abi.Array(items...))
	}
	isDrop, twice := topicIs("drop"), []Step{obey, obey}
	for _, test := range []struct {
		steps  []Step
		record abi.Record
		want   string
	}{
		{twice, plain("drop"), "dropped at 0"},
		{twice, plain("fail"), "failed at 0: failed ünknown"},
		{twice, plain("retry"), "failed for now at 0: later ünknown"},
		{twice, split(true, "a", "b"), "rest a+part b+part"},
		{twice, split(false, "a", "drop", "b"), "a+part b+part"},
		{twice, split(false), "dropped at 0"},
		{twice, split(false, "drop", "drop"), "dropped at 1"},
		{twice, split(true, "a", "fail", "retry"), "failed at 1: failed kept"},
		{twice, split(false, "split", "a"), "split+part+part a+part+part a+part"},
		{[]Step{{Stage: isDrop}}, plain("drop"), "unchanged"},
		{[]Step{obey, {Stage: isDrop}}, plain("other"), "dropped at 1"},
		{[]Step{obey, {Stage: topicIs("b")}}, split(true, "a", "b"), "b+part"},
		{[]Step{obey, {Stage: isDrop}}, plain("undecided"), "failed at 1: cannot tell"},
		{[]Step{{Stage: obey.Stage, Guard: isDrop}}, plain("drop"), "dropped at 0"},
		{[]Step{{Stage: obey.Stage, Guard: isDrop}}, plain("fail"), "unchanged"},
		{[]Step{{Stage: obey.Stage, Guard: isDrop, Negate: true}}, plain("drop"), "unchanged"},
		{[]Step{{Stage: obey.Stage, Guard: isDrop, Negate: true}}, plain("other"), "other"},
		{[]Step{obey, {Stage: obey.Stage, Guard: isDrop}}, plain("undecided"), "failed at 1: cannot tell"},
	} {
		// The second answer shows that the first record left nothing behind.
		for _, answer := range s.run(test.steps, test.record, test.record) {
			if got := verdictOf(answer); got != test.want {
				t.Errorf("%s %q through %v: got %q, want %q", test.record.Topic, test.record.Value.Value, test.steps, got, test.want)
			}
		}
	}
}

// verdictOf gives each result as its topic and the names of its headers.
func verdictOf(a Answer) string {
	switch a.Verdict {
	case abi.Unchanged:
		return "unchanged"
	case abi.Dropped:
		return fmt.Sprintf("dropped at %d", a.Step)
	case abi.Failed:
		return fmt.Sprintf("failed at %d: %v", a.Step, a.Err)
	case abi.FailedForNow:
		return fmt.Sprintf("failed for now at %d: %v", a.Step, a.Err)
	default:
	}
	var results []string
	for _, r := range a.Results {
		for _, h := range r.Headers {
			r.Topic += "+" + h.Name
		}
		results = append(results, r.Topic)
	}
	return strings.Join(results, " ")
}

// randomValue makes a value of any kind but a struct.
func randomValue(random *rand.Rand, depth int) abi.Value {
	var b abi.Builder
	switch kind := abi.Kind(random.IntN(int(abi.KindStruct))); {
	case kind == abi.KindBoolean:
		b.Bool(random.IntN(2) == 0)
	case kind.IsFloat():
		b.Float(kind, random.NormFloat64()*1e6)
	case kind != abi.KindNull && kind <= abi.KindTimestamp:
		b.Int(kind, int64(random.Uint64())>>random.IntN(64))
	case kind == abi.KindString:
		b.String(strings.Repeat([]string{"a", "\x00é", "€😀"}[random.IntN(3)], random.IntN(20)))
	case kind == abi.KindBytes:
		b.Bytes(kind, randomBytes(random, random.IntN(40)))
	case kind == abi.KindDecimal:
		b.Decimal(randomBytes(random, 1+random.IntN(20)), random.Int32N(40)-20)
	case kind != abi.KindNull && depth > 0:
		start := b.Open([]abi.Kind{abi.KindArray, abi.KindMap}[random.IntN(2)])
		for range 2 * random.IntN(4) {
			b.Add(randomValue(random, depth-1))
		}
		b.Close(start)
	default:
		b.Null()
	}
	return abi.Value(b)
}

func randomBytes(random *rand.Rand, size int) []byte {
	p := make([]byte, size)
	for i := range p {
		p[i] = byte(random.Uint32())
	}
	return p
}

func (c candidate) rebuildsValues(t *testing.T) {
	s, random := c.start(t), rand.New(rand.NewPCG(1, 2))
	var records []abi.Record
	for range 1000 {
		records = append(records, command("rebuild", nil, randomValue(random, 4)))
	}
	records = append(records, command("rebuild", nil, abi.Array(abi.Bytes(randomBytes(random, 2<<20)))), records[0])
	for i, answer := range s.run([]Step{s.obey()}, records...) {
		s.want(answer, records[i])
	}
}

// addsUp runs a loop that is SIMD where the language has it, and long enough for a metered guest to ask for fuel in it.
func (c candidate) addsUp(t *testing.T) {
	s, data := c.start(t), randomBytes(rand.New(rand.NewPCG(3, 4)), 2<<20)
	var sum int64
	for _, b := range data {
		sum += int64(min(b, 200))
	}
	s.want(s.run([]Step{s.obey()}, command("sum", nil, abi.Bytes(data)))[0], command("sum", nil, abi.Int(abi.KindInt64, sum)))
}

func (c candidate) readsAnyNumber(t *testing.T) {
	decimal := func(scale int32, unscaled ...byte) abi.Value {
		var b abi.Builder
		b.Decimal(unscaled, scale)
		return abi.Value(b)
	}
	s := c.start(t)
	for want, v := range map[float64]abi.Value{
		-7: abi.Int(abi.KindInt8, -7), 1 << 40: abi.Int(abi.KindInt64, 1<<40), 0.5: abi.Float(abi.KindFloat32, 0.5), 249.99: abi.Float(abi.KindFloat64, 249.99),
		-12.34: decimal(2, 0xfb, 0x2e), 25500: decimal(-2, 0, 0xff), 0: decimal(18, 0),
		-999.03: decimal(18, 0xc9, 0xd7, 0xac, 0x74, 0x16, 0x79, 0x81, 0x0, 0x0),
	} {
		s.want(s.run([]Step{s.obey()}, command("number", nil, v))[0], command("number", nil, abi.Float(abi.KindFloat64, want)))
	}
	for _, v := range []abi.Value{nil, abi.String("7"), abi.Bool(true), abi.Int(abi.KindDate, 7)} {
		if answer := s.run([]Step{s.obey()}, command("number", nil, v))[0]; answer.Verdict != abi.Failed {
			t.Errorf("%v is read as a number: %v", v.Kind(), answer)
		}
	}
}

func (c candidate) makesUpNoValue(t *testing.T) {
	for name, v := range map[string]abi.Value{"int": abi.Float(abi.KindFloat64, 249.99), "move": abi.String(`{"customer":{"id":"7"}}`), "split": abi.Bool(true)} {
		s := c.start(t)
		call := &Call{Steps: []Step{s.obey()}, Needs: Needs{Reads: abi.AllParts}}
		_, err := process(t.Context(), s.Instance, call, command(name, nil, v))
		if crash, ok := errors.AsType[*Crash](err); !ok || !strings.Contains(crash.Reason, "cannot read "+v.Kind().String()) {
			t.Errorf("%s of %v: got %v", name, v.Kind(), err)
		}
	}
}
