package guesttest

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A function is exported under its name. Its code is flat WebAssembly text, and it has the locals a and b
// of type i32 and x and y of type i64. A call names another function, or one of the imports.
type function struct{ name, signature, code string }

// A signature is the parameters, a colon and the results, with i for an i32 and I for an i64.
var imports = map[string]map[string]string{
	"ferrule_v1": {"log": "iii:"},
	"wasi_snapshot_preview1": {
		"proc_exit": "i:", "poll_oneoff": "iiii:i", "fd_write": "iiii:i", "random_get": "ii:i", "environ_sizes_get": "ii:i",
		"path_open": "iiiiiIIii:i", "sock_accept": "iii:i", "sock_send": "iiiii:i",
	},
	"extism:host/env": {
		"alloc": "I:I", "free": "I:", "length": "I:I", "store_u64": "II:", "input_offset": ":I", "input_length": ":I",
		"output_set": "II:", "error_set": "I:", "config_get": "I:I", "log_warn": "I:", "http_request": "II:I",
	},
}

// opcodes holds each instruction's bytes up to its operand. Those of a load or store have no offset.
var opcodes = map[string]string{
	"unreachable": "\x00", "loop": "\x03\x40", "if": "\x04\x40", "end": "\x0b", "br": "\x0c", "br_if": "\x0d", "return": "\x0f", "call": "\x10",
	"drop": "\x1a", "local.get": "\x20", "local.set": "\x21", "local.tee": "\x22",
	"i32.load": "\x28\x00\x00", "i32.store": "\x36\x00\x00", "i64.store": "\x37\x00\x00", "memory.grow": "\x40\x00",
	"i32.const": "\x41", "i64.const": "\x42", "i32.eqz": "\x45", "i32.eq": "\x46", "i64.eqz": "\x50",
	"i32.add": "\x6a", "i32.sub": "\x6b", "i64.add": "\x7c", "i64.extend_i32_u": "\xad", "ref.null": "\xd0\x70",
	"memory.copy": "\xfc\x0a\x00\x00", "memory.fill": "\xfc\x0b\x00", "table.grow": "\xfc\x0f\x00",
}

// assemble returns a module with a table and the given number of memory pages, which start with data.
// A function called start becomes its start function.
func assemble(pages int, data []byte, functions ...function) []byte {
	var types, imported, declared, bodies, names, indexes []string
	declare := func(name, signature string) string {
		params, results, _ := strings.Cut(strings.NewReplacer("i", "\x7f", "I", "\x7e").Replace(signature), ":")
		types = append(types, "\x60"+sized(params)+sized(results))
		indexes = append(indexes, name)
		return unsigned(len(types) - 1)
	}
	var words []string
	for _, f := range functions {
		words = append(words, strings.Fields(f.code)...)
	}
	for _, module := range slices.Sorted(maps.Keys(imports)) {
		for _, name := range slices.Sorted(maps.Keys(imports[module])) {
			if slices.Contains(words, name) {
				imported = append(imported, sized(module)+sized(name)+"\x00"+declare(name, imports[module][name]))
			}
		}
	}
	exports := []string{sized("memory") + "\x02\x00"}
	start := ""
	for _, f := range functions {
		index := declare(f.name, f.signature)
		declared = append(declared, index)
		names = append(names, index+sized(f.name))
		exports = append(exports, sized(f.name)+"\x00"+index)
		if f.name == "start" {
			start = "\x08" + sized(index)
		}
	}
	for _, f := range functions {
		bodies = append(bodies, sized("\x02\x02\x7f\x02\x7e"+f.encode(indexes)+"\x0b"))
	}
	return []byte("\x00asm\x01\x00\x00\x00" + section(1, types...) + section(2, imported...) + section(3, declared...) +
		section(4, "\x70\x00\x00") + section(5, "\x00"+unsigned(pages)) + section(7, exports...) + start + section(10, bodies...) +
		section(11, "\x00\x41\x00\x0b"+sized(string(data))) + "\x00" + sized(sized("name")+section(1, names...)))
}

func (f function) encode(functions []string) string {
	var code strings.Builder
	op := ""
	for word := range strings.FieldsSeq(f.code) {
		number, err := strconv.ParseInt(word, 0, 64)
		switch local := strings.Index("abxy", word); {
		case opcodes[word] != "":
			op = word
			code.WriteString(opcodes[word])
		case op == "call" && slices.Contains(functions, word):
			code.WriteString(unsigned(slices.Index(functions, word)))
		case local >= 0:
			code.WriteString(unsigned(strings.Index(f.signature, ":") + local))
		case err != nil:
			panic(fmt.Sprintf("%s: the assembler does not know %q", f.name, word))
		case strings.HasSuffix(op, ".const"):
			code.Write(signed(number))
		default:
			code.WriteString(unsigned(int(number)))
		}
	}
	return code.String()
}

func unsigned(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }
func sized(s string) string { return unsigned(len(s)) + s }

func signed(n int64) (b []byte) {
	for ; n < -64 || n >= 64; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n)&0x7f)
}

func section(id byte, items ...string) string {
	return string(id) + sized(unsigned(len(items))+strings.Join(items, ""))
}
