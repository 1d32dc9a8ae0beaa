//go:build real

package oracle_test

import (
	"flag"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the generated cases")
	record = flag.Bool("record", false, "record Connect's answers afresh; needs Java 19 or later")
)

func TestRealConnect(t *testing.T) {
	groups := append(generate(*seed, 1260, 10), corners()...)
	oracle.AskConnect(t, "kafka", groups)
	report := oracle.Judge(t, groups, rules)
	checkShares(t, report, 5000)
	checkCoverage(t, report, everything())
	for _, rule := range rules {
		if idle := strings.HasPrefix(rule.Name, "java-17") && groups[0].Java >= 19; report.Uses[rule.Name] == 0 && !idle && *seed == 1 {
			t.Errorf("no case needs the rule %s", rule.Name)
		}
	}
}

// The file that TestRecordedAnswers reads must hold what Connect really says.
func TestRealRecording(t *testing.T) {
	if *record {
		groups := append(generate(0, 10*(len(transforms)+5), 5), corners()...)
		oracle.AskConnect(t, "kafka", groups)
		if groups[0].Java < 19 {
			t.Fatal("record with Java 19 or later, which Ferrule follows")
		}
		oracle.Save(t, recording, groups)
	}
	recorded := oracle.Load(t, recording)
	live := slices.Clone(recorded)
	oracle.AskConnect(t, "kafka", live)
	addresses := regexp.MustCompile(`\[B@[0-9a-f]+`)
	for i := range live {
		for j, was := range recorded[i].Answers {
			c := &oracle.Case{Group: &live[i], In: live[i].Records[j], Connect: live[i].Answers[j], Ferrule: was}
			for _, a := range []aspect{oracle.FerruleFails, oracle.ConnectFails, oracle.Meta, oracle.Key, oracle.Value, oracle.Headers} {
				byVersion := func(r oracle.Rule) bool { return strings.HasPrefix(r.Name, "java-17") && r.Applies(c, a) }
				if c.Differences()&a != 0 && (a&results == 0 || !sameWithout(c, a, addresses) && !slices.ContainsFunc(rules, byVersion)) {
					t.Errorf("line %d, record %d: recorded %s, but Connect gives %s", i+1, j+1, outcome(was), outcome(c.Connect))
				}
			}
		}
	}
}

// corners are the reported cases, and those that the generator seldom or never reaches.
func corners() (groups []oracle.Group) {
	row := structOf(scalarField("b", "int8"))
	for _, e := range slices.Concat(reported, []example{
		{chain: envelopes + "Cast$Value; spec=string", in: enveloped(&shape{kind: "Date"}, "19000")},
		{chain: envelopes + "/value.converter.schema.content=" + optional(structOf()).schema() + "; " + rewrite, in: ""},
		{chain: envelopes + "Cast$Value; spec=d:string", in: enveloped(structOf(scalarField("d", "Date")), `{"d":-1}`)},
		{chain: envelopes + "ReplaceField$Value; renames=a:b", in: enveloped(row, `{"b":1}`)},
		{chain: envelopes + "ReplaceField$Value; exclude=a; renames=a:b", in: enveloped(structOf(scalarField("a", "int8"), row.fields[0]), `{"a":1,"b":2}`)},
		{chain: "/value.converter=DoubleConverter; " + rewrite, in: "\x7f\xf8\x00\x00\x00\x00\x00\x01"},
		{chain: "Flatten$Value", in: `{"a":{"b":1},"a.b":2}`},
		{chain: "ExtractField$Value; field=`a\\`.b`.`c`d`." + v2, in: "{\"a`.b\":{\"c`d\":{\"\":1}}}"},
		{chain: "TimestampConverter$Value; target.type=unix; format=yyyy-MM-dd HH:mm z", in: `"2024-07-01 12:00 PDT"`},
	}) {
		groups = append(groups, e.group())
	}
	// Keys of every size at which a HashMap grows, and keys whose names collide, which makes it grow early.
	for _, chain := range []string{"MaskField$Key; fields=p,q,r", "ReplaceField$Key; exclude=f0", "HeaderFrom$Key; fields=f1; headers=h; operation=move", "DropHeaders; headers=h"} {
		g := example{chain: chain}.group()
		g.Records = nil
		add := func(size int, name func(int) string) {
			members := make([]string, size)
			for i := range members {
				members[i] = quote(name(i)) + ":1"
			}
			g.Records = append(g.Records, oracle.Record{Topic: "t", Key: []byte("{" + strings.Join(members, ",") + "}")})
		}
		for _, size := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 16, 17, 23, 24, 25, 32, 33, 48, 49, 97} {
			add(size, func(i int) string { return "f" + strconv.Itoa(i*i) })
		}
		add(12, func(i int) string {
			if i < 3 {
				return fieldNames[i+5]
			}
			return strings.NewReplacer("0", "Aa", "1", "BB").Replace(strconv.FormatInt(int64(16+i), 2))
		})
		groups = append(groups, g)
	}
	return groups
}

// everything adds to basics what only a large run is sure to reach.
func everything() []string {
	want := basics()
	for class, settings := range map[string]string{
		"Cast": "spec", "DropHeaders": "headers", "ExtractField": "field field.syntax.version", "Flatten": "delimiter",
		"HeaderFrom": "fields headers operation", "HoistField": "field", "InsertHeader": "header value.literal",
		"InsertField": "topic.field partition.field offset.field timestamp.field static.field static.value",
		"MaskField":   "fields replacement", "RegexRouter": "regex replacement", "ReplaceField": "include exclude renames",
		"SetSchemaMetadata": "schema.name schema.version", "TimestampConverter": "field format target.type unix.precision",
		"TimestampRouter": "topic.format timestamp.format", "ValueToKey": "fields field.syntax.version",
		"JsonConverter":   "schemas.enable schemas.cache.size schema.content decimal.format replace.null.with.default",
		"StringConverter": "converter.encoding",
	} {
		for setting := range strings.FieldsSeq(settings) {
			want = append(want, class+" "+setting)
		}
	}
	for _, t := range transforms {
		if t.defaults {
			want = append(want, t.name+" replace.null.with.default")
		}
		if t.twoForms {
			want = append(want, t.name+"$Key with a schema", t.name+"$Value with a schema")
		}
		if t.twoForms && t.name != "SetSchemaMetadata" {
			want = append(want, t.name+"$Key without", t.name+"$Value without")
		}
	}
	for _, class := range simpleConverters {
		want = append(want, class+"Converter$Key", class+"Converter$Value")
	}
	for word := range strings.FieldsSeq("int8 int16 int32 int64 float32 float64 boolean string") {
		want = append(want, "cast to "+word)
	}
	for word := range strings.FieldsSeq("string unix Date Time Timestamp seconds milliseconds microseconds nanoseconds move copy V1 V2") {
		want = append(want, "choice "+word)
	}
	for _, class := range []string{"TopicNameMatches", "HasHeaderKey", "RecordIsTombstone"} {
		for _, rest := range []string{" negate=false ran=false", " negate=false ran=true", " negate=true ran=false", " negate=true ran=true"} {
			want = append(want, class+rest)
		}
	}
	return append(want, "headers by JsonConverter", "headers by StringConverter")
}
