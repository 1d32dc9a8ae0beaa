package guesttest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// Places in a tiny guest's memory.
const (
	Scratch  = 1 << 10 // up to here, it holds Tiny.Data and then zeros
	bufferAt = 1 << 16
	answerAt = 3 << 19
	pages    = 32
)

// SettingSize is the length in bytes that the value of [Tiny.Setting] must have.
const SettingSize = 4

// A Tiny describes a plugin of a few hundred bytes, which takes no toolchain to build and a millisecond to compile.
// Unless its code says otherwise, it gives each record the one header "version". Code is flat WebAssembly text, and may
// call "recurse", which never loops and takes 2^n calls for an argument of n, and "descend", which never returns.
type Tiny struct {
	Version string
	// Start is the code of its start function, Initialize that of _initialize, and Main that of _start.
	Start, Initialize, Main string
	// Before is code that runs before it answers, and may return in place of that.
	Before string
	Data   string // at address 0

	// A native plugin provides Type (by default Tiny) in Role (by default a transform). If Value is set, it replaces each record's value.
	Role  abi.Role
	Type  string
	Value abi.Value
	// Setting, if set, names its only setting. Each record then gets a second header, with that name and the setting's value.
	Setting string
	// Settings are declared and ignored. Setting replaces them.
	Settings []abi.Setting
	// Fields is what it answers its configuration with under that key.
	Fields abi.Value

	// An Extism plugin exports its code under the name of Role. Output overrides its response, and Configure is the code of its configure export.
	Output, Configure string
}

func (t Tiny) assemble(data []byte, functions ...function) []byte {
	for _, f := range []function{{"start", ":", t.Start}, {"_initialize", ":", t.Initialize}, {"_start", ":", t.Main}, {"configure", ":i", t.Configure}} {
		if f.code != "" {
			functions = append(functions, f)
		}
	}
	copy(data, t.Data)
	return assemble(pages, data, append(functions,
		function{"recurse", "i:", "local.get 0 if" + strings.Repeat(" local.get 0 i32.const 1 i32.sub call recurse", 2) + " end"},
		function{"descend", ":", "call descend"})...)
}

// Native returns it as a plugin for Ferrule's ABI.
func (t Tiny) Native() []byte {
	data := make([]byte, Scratch)
	place := func(b []byte) (at int) {
		data = append(data, b...)
		return len(data) - len(b)
	}
	answer := func(v abi.Value) string { return fmt.Sprintf("i64.const %d", int64(place(v))<<32|int64(len(v))) }

	parts := abi.PartHeaders
	verdict := abi.Builder{byte(abi.Replaced), 1, 0, 0, 0}
	if t.Value != nil {
		parts |= abi.PartValue
	}
	stamped := abi.Record{Value: abi.Data{Value: t.Value}, Headers: []abi.Header{{Name: "version", Data: abi.Data{Value: abi.String(t.Version)}}}}
	provided := abi.Provided{Role: cmp.Or(t.Role, abi.Transform), Types: []string{cmp.Or(t.Type, "Tiny")}, Settings: t.Settings}
	if t.Setting != "" {
		provided.Settings = []abi.Setting{{Name: t.Setting, Required: true}}
		stamped.Headers = append(stamped.Headers, abi.Header{Name: t.Setting, Data: abi.Data{Value: abi.String(strings.Repeat(" ", SettingSize))}})
	}
	abi.NewGuestCodec().AppendRecord(&verdict, &stamped, parts)
	verdictAt := place(verdict)
	process := t.Before + fmt.Sprintf(`
		i32.const %[1]d i32.load local.set a
		i32.const 4 local.set b
		loop
			local.get b i32.const %[2]d i32.add  i32.const %[3]d  i32.const %[4]d  memory.copy
			local.get b i32.const %[4]d i32.add local.set b
			local.get a i32.const 1 i32.sub local.tee a br_if 0
		end
		i32.const %[2]d local.get b i32.store
		local.get b i64.extend_i32_u i64.const %[5]d i64.add`,
		bufferAt+abi.BatchRecordCount, answerAt, verdictAt, len(verdict), int64(answerAt)<<32)

	describe := answer(abi.Manifest{Name: "tiny", Version: t.Version, Provides: []abi.Provided{provided}}.Encode())
	stage := []abi.Value{abi.String("handle"), abi.Int(abi.KindInt8, 1), abi.String("writes"), abi.Int(abi.KindInt8, int64(parts))}
	if t.Fields != nil {
		stage = append(stage, abi.String("fields"), t.Fields)
	}
	configure := answer(abi.Map(stage...))
	if t.Setting != "" {
		// The request ends with the setting's value, and the verdict with the header's.
		configure = fmt.Sprintf("i32.const %d  local.get 0 i32.const %d i32.add  i32.const %d  memory.copy %s",
			verdictAt+len(verdict)-SettingSize, bufferAt-SettingSize, SettingSize, configure)
	}
	return t.assemble(data,
		function{"ferrule_v1_describe", ":I", describe},
		function{"ferrule_v1_buffer", "i:i", fmt.Sprint("i32.const ", bufferAt)},
		function{"ferrule_v1_configure", "i:I", configure},
		function{"ferrule_v1_process", "i:I", process})
}

// Extism returns it as an Extism plugin.
func (t Tiny) Extism() []byte {
	output := cmp.Or(t.Output, fmt.Sprintf(`{"headers":[{"name":"version","value":%q}]}`, t.Version))
	code := t.Before + " " + Block(output) + "local.get x local.get x call length call output_set i32.const 0"
	return t.assemble(make([]byte, Scratch), function{string(cmp.Or(t.Role, abi.Transform)), ":i", code})
}

// Block returns code that puts text in a new block of Extism's memory, and its address in x. Spaces fill it up to a multiple of 8 bytes.
func Block(text string) string {
	text += strings.Repeat(" ", -len(text)&7)
	var code strings.Builder
	fmt.Fprintf(&code, " i64.const %d call alloc local.set x ", len(text))
	for at := 0; at < len(text); at += 8 {
		fmt.Fprintf(&code, "local.get x i64.const %d i64.add i64.const %d call store_u64 ", at, int64(binary.LittleEndian.Uint64([]byte(text[at:]))))
	}
	return code.String()
}
