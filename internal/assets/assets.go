// Package assets embeds the bundled plugins, and the projects that `ferrule plugin new` hands out. `make generate` writes both.
package assets

import (
	_ "embed" // for go:embed
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

var (
	//go:embed smt.wasm
	smt []byte
	//go:embed smt-core.wasm
	smtCore []byte
	//go:embed zeebe-mapper.wasm
	zeebeMapper []byte
	//go:embed amqp-decoder.wasm
	amqpDecoder []byte
	//go:embed http-sink.wasm
	httpSink []byte
	//go:embed http-source.wasm
	httpSource []byte
	//go:embed search-sink.wasm
	searchSink []byte
	//go:embed SHA256SUMS
	sums string
)

// A Build is one .wasm file. Its hash is known, so a worker that has its code in the cache does not read the file into memory.
type Build struct {
	Wasm []byte
	Hash string // SHA-256, in hex
}

func build(file string, wasm []byte) Build {
	before, _, _ := strings.Cut(sums, "  "+file+"\n")
	return Build{wasm, before[strings.LastIndexByte(before, '\n')+1:]}
}

// A Module is a bundled plugin. Its roles are listed here so that a worker compiles only the modules that it may need.
type Module struct {
	Name  string
	Roles []abi.Role
	// Core lacks the types whose names have one of BeyondCore in them. Without those, it is the same as Full.
	Full, Core Build
	BeyondCore []string
	// Class has the names of the module's sink or source, so that a config can be read before the module is compiled.
	Class []string
}

// Modules returns the bundled plugins.
func Modules() []Module {
	return []Module{
		{
			Name: "smt", Roles: []abi.Role{abi.Transform, abi.Predicate}, Full: build("smt.wasm", smt), Core: build("smt-core.wasm", smtCore),
			BeyondCore: []string{
				"DecodeBase64Field", "ExtractNewRecordState", "FieldRouter", "MatchesJsonPath", "ParseJson",
				"RegexRouter", "TimestampConverter", "TimestampRouter", "TopicNameMatches",
			},
		},
		builtOnce("zeebe-mapper", zeebeMapper, abi.Mapper),
		builtOnce("amqp-decoder", amqpDecoder, abi.Decoder),
		builtOnce("http-sink", httpSink, abi.Sink, "io.aiven.kafka.connect.http.HttpSinkConnector", "HttpSinkConnector", "HttpSink"),
		builtOnce("http-source", httpSource, abi.Source, "com.github.castorm.kafka.connect.http.HttpSourceConnector", "HttpSourceConnector", "HttpSource"),
		builtOnce("search-sink", searchSink, abi.Sink,
			"io.confluent.connect.elasticsearch.ElasticsearchSinkConnector", "ElasticsearchSinkConnector", "ElasticsearchSink"),
	}
}

// builtOnce returns a module that has one role, and no smaller edition.
func builtOnce(name string, wasm []byte, role abi.Role, class ...string) Module {
	only := build(name+".wasm", wasm)
	return Module{Name: name, Roles: []abi.Role{role}, Full: only, Core: only, Class: class}
}
