package pipeline_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/plugins"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
)

// newAvroGenerator returns a generator whose layout has only names that Avro allows.
func newAvroGenerator(seed uint64) *generator {
	g := newGenerator(seed)
	g.hasSchema = true
	var adapt func(n *node)
	adapt = func(n *node) {
		n.name = strings.NewReplacer("é", "e", ".", "_").Replace(n.name)
		// One such map keeps a whole schema from being spliced.
		if n.leaf != nil && n.leaf.schema == mapOf("int32", "string") && g.chance(80) {
			n.leaf = textType
		}
		for _, f := range n.fields {
			adapt(f)
		}
		if n.elements != nil {
			adapt(n.elements)
		}
	}
	adapt(g.layout)
	return g
}

func (g *generator) avroConnector(url string) settings {
	all := g.connector()
	maps.DeleteFunc(all, func(name, _ string) bool { return strings.Contains(name, "value.converter") })
	all["value.converter"], all["value.converter.schema.registry.url"] = "AvroConverter", url
	for _, option := range []string{"ignore.default.for.nullables", "scrub.invalid.names", "enhanced.avro.schema.support"} {
		all["value.converter."+option] = fmt.Sprint(g.chance(30))
	}
	if g.chance(20) {
		all["value.converter.value.schema.id.serializer"] = "io.confluent.kafka.serializers.schema.id.HeaderSchemaIdSerializer"
	}
	return all
}

func newConverter(t *testing.T, class string, raw settings) convert.Converter {
	config, problems := convert.Configure(class, raw, convert.Use{Part: abi.PartValue, MaxDepth: 2 * maxDepth})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return config.New()
}

// avroRecords returns those of the generator's records that Avro can hold, and damages some of them.
func (g *generator) avroRecords(t *testing.T, url string) (values [][]byte) {
	reader := newConverter(t, "JsonConverter", settings{"replace.null.with.default": "false"})
	writer := newConverter(t, "AvroConverter", settings{"schema.registry.url": url, "ignore.default.for.nullables": "true"})
	for range recordsPerChain {
		var value abi.Builder
		text := g.record()
		if text == nil {
			values = append(values, nil)
			continue
		}
		schema, err := reader.Read(t.Context(), &value, "in", text)
		if err != nil {
			continue
		}
		written, err := writer.Write(t.Context(), []byte{}, "in", abi.Data{Value: abi.Value(value), Schema: schema})
		if err == nil {
			values = append(values, g.damage(written))
		}
	}
	return values
}

// damage may change a byte after the framing. It spares a record with the secret, which could then stand in another field.
func (g *generator) damage(p []byte) []byte {
	const framing = 5
	if len(p) <= framing || bytes.Contains(p, []byte(secret)) || g.chance(75) {
		return p
	}
	at := framing + g.random.IntN(len(p)-framing)
	switch g.random.IntN(4) {
	case 0:
		return p[:at]
	case 1:
		return slices.Replace(p, at, at+1, p[at]|0x80, 0) // This pads a number.
	default:
		p[at] = pick(g, 0, 1, 2, 0xff, p[at]+2)
		return p
	}
}

// The flags of TestEveryWayGivesTheSameOutcome apply here too. Avro's bytes must be the very same.
func TestEveryWayGivesTheSameAvro(t *testing.T) {
	b := newBench(t, map[string]string{"record.max.depth": fmt.Sprint(maxDepth), "plugin.max.crashes": "1000"})
	bundled := plugins.New(b.engine, nil, hclog.NewNullLogger())
	var n tally
	for i := range uint64(*chains) / 2 {
		t.Run(fmt.Sprint("seed ", *firstSeed+i), func(t *testing.T) {
			server, err := registry.Start("127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(server.Close)
			g := newAvroGenerator(*firstSeed + i)
			raw := g.avroConnector(server.URL())
			compareWays(t, raw, g.avroRecords(t, server.URL()), b.startBundled(t, bundled, raw), &n)
		})
	}
	t.Logf("%+v", n)
	if *chains >= 100 && (n.records < *chains*recordsPerChain/5 || n.succeeded < n.records/4 || n.spliced < n.records/15) {
		t.Errorf("the cases test too little: %+v", n)
	}
}
