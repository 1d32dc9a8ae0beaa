// Package assets embeds the bundled plugins, and the projects that `ferrule plugin new` hands out. `make generate` writes both.
package assets

import (
	_ "embed" // for go:embed

	"github.com/ferrule-connect/ferrule/abi"
)

var (
	//go:embed smt.wasm
	smt []byte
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
}

// Modules returns the bundled plugins.
func Modules() []Module {
	return []Module{
		{"smt", []abi.Role{abi.Transform, abi.Predicate}, smt},
		{"zeebe-mapper", []abi.Role{abi.Mapper}, zeebeMapper},
		{"amqp-decoder", []abi.Role{abi.Decoder}, amqpDecoder},
	}
}
