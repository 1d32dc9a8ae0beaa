// Package assets embeds the bundled plugins, and the projects that `ferrule plugin new` hands out. `make generate` writes both.
package assets

import (
	_ "embed" // for go:embed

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
)

// A Module is a bundled plugin. Its roles are listed here so that a worker compiles only the modules that it may need.
type Module struct {
	Name  string
	Roles []abi.Role
	Wasm  []byte
	// Core, unless it is nil, is a smaller build of the module. It lacks the types whose names have one of BeyondCore in them.
	Core       []byte
	BeyondCore []string
}

// Modules returns the bundled plugins.
func Modules() []Module {
	return []Module{
		{
			Name: "smt", Roles: []abi.Role{abi.Transform, abi.Predicate}, Wasm: smt, Core: smtCore,
			BeyondCore: []string{
				"DecodeBase64Field", "ExtractNewRecordState", "FieldRouter", "MatchesJsonPath", "ParseJson",
				"RegexRouter", "TimestampConverter", "TimestampRouter", "TopicNameMatches",
			},
		},
		{Name: "zeebe-mapper", Roles: []abi.Role{abi.Mapper}, Wasm: zeebeMapper},
		{Name: "amqp-decoder", Roles: []abi.Role{abi.Decoder}, Wasm: amqpDecoder},
	}
}
