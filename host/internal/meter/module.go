package meter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

const header = "\x00asm\x01\x00\x00\x00"

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionIDs
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

// module is a module's sections, and what has been learnt from those read so far.
type module struct {
	source   [sectionIDs]*reader // nil where absent
	contents [sectionIDs][]byte  // the original's, until rewrite replaces them
	custom   []reader

	typeParams []uint32      // the number of parameters of each type
	funcParams []uint32      // and of each defined function
	locals     atomic.Uint64 // declared by all functions
	refill     uint32        // the added function's index: it follows the original's imports
	counter    uint32        // the added global's index: it follows the original's globals

	imported []Import
	// memorySize is the bytes that the memory starts with.
	memorySize uint64
	// isGo says that Go's linker has written the module.
	isGo bool
	// workers is how many goroutines rewrite the functions.
	workers int

	avoidRemainders bool

	refGlobalsMu sync.Mutex
	refGlobals   map[uint32]uint32 // by function, the constant global that refers to it
}

// isComponent reports whether wasm starts as a component does: the magic, any version in two bytes, and the layer 1.
func isComponent(wasm []byte) bool {
	return len(wasm) >= len(header) && string(wasm[:4]) == header[:4] && string(wasm[6:8]) == "\x01\x00"
}

func split(wasm []byte) (*module, error) {
	if isComponent(wasm) {
		return nil, errors.New("it is a WebAssembly component, and a plugin must be a core module; " +
			"build it for WASI preview 1 or for no system (in Rust, with `cargo build --target wasm32-unknown-unknown`), and not for wasip2")
	}
	if !bytes.HasPrefix(wasm, []byte(header)) {
		return nil, errors.New("not a WebAssembly core module: its first 8 bytes are wrong")
	}
	m := &module{workers: 1, refGlobals: map[uint32]uint32{}}
	r := reader{wasm: wasm, pos: len(header), end: len(wasm)}
	allowed := sectionOrder
	for r.more() {
		start := r.pos
		id, s := r.byte(), r.sub()
		switch i := slices.Index(allowed, id); {
		case id == sectionCustom:
			m.custom = append(m.custom, s)
			m.isGo = m.isGo || isGoProducers(s)
		case i < 0:
			r.failAt(start, "section %d is repeated, out of order or not in WebAssembly 2.0", id)
		default:
			allowed = allowed[i+1:]
			m.source[id], m.contents[id] = &s, wasm[s.pos:s.end]
		}
	}
	return m, r.err
}

// isGoProducers reports whether a custom section names Go's own compiler as the module's producer.
func isGoProducers(section reader) bool {
	name := section.bytes()
	return string(name) == "producers" && bytes.Contains(section.wasm[section.pos:section.end], []byte("Go cmd/compile"))
}

// encode returns the module without its custom sections.
func (m *module) encode() []byte {
	out := []byte(header)
	for _, id := range sectionOrder {
		if m.contents[id] != nil {
			out = appendBytes(append(out, id), m.contents[id])
		}
	}
	return out
}

// rewrite replaces the sections' contents. It reads every vector that wazero
// will, also in the sections that stay as they are.
func (m *module) rewrite(ctx context.Context) error {
	for _, id := range []byte{sectionType, sectionImport, sectionGlobal} {
		if m.source[id] == nil {
			m.source[id] = &reader{wasm: []byte{0}, end: 1}
		}
	}
	for _, step := range []struct {
		id      byte
		name    string
		rewrite func(*reader) []byte
	}{
		{sectionType, "type", m.types},
		{sectionImport, "import", m.imports},
		{sectionFunction, "function", m.functions},
		{sectionTable, "table", tables},
		{sectionMemory, "memory", m.memories},
		{sectionGlobal, "global", m.globals},
		{sectionExport, "export", m.exports},
		{sectionStart, "start", func(r *reader) []byte { return m.appendEntry(nil, r, r.u32()) }},
		{sectionElement, "element", m.elements},
		{sectionDataCount, "data count", func(r *reader) []byte { return appendU32(nil, r.u32()) }},
		{sectionCode, "code", func(r *reader) []byte { return m.code(ctx, r) }},
		{sectionData, "data", m.data},
	} {
		r := m.source[step.id]
		if r == nil {
			continue
		}
		m.contents[step.id] = step.rewrite(r)
		if err := r.finish(); err != nil {
			return fmt.Errorf("%s section: %w", step.name, err)
		}
	}
	m.addGlobals()
	return ctx.Err()
}

// appendFunc appends the new index of the original's function i.
func (m *module) appendFunc(b []byte, i uint32) []byte {
	if i >= m.refill {
		i++
	}
	return appendU32(b, i)
}

// refGlobal returns the index of a constant global that refers to function i.
func (m *module) refGlobal(i uint32) uint32 {
	m.refGlobalsMu.Lock()
	defer m.refGlobalsMu.Unlock()
	if _, ok := m.refGlobals[i]; !ok {
		m.refGlobals[i] = m.counter + 1 + uint32(len(m.refGlobals))
	}
	return m.refGlobals[i]
}

// addGlobals appends the counter and the globals that refGlobal promised.
func (m *module) addGlobals() {
	funcs := make([]uint32, len(m.refGlobals))
	for f, global := range m.refGlobals {
		funcs[global-m.counter-1] = f
	}
	r := reader{wasm: m.contents[sectionGlobal], end: len(m.contents[sectionGlobal])}
	out := appendU32(nil, r.u32()+1+uint32(len(funcs)))
	out = append(out, r.wasm[r.pos:]...)
	out = append(out, typeI64, 1, opI64Const, 0, opEnd)
	for _, f := range funcs {
		out = append(m.appendFunc(append(out, typeFuncref, 0, opRefFunc), f), opEnd)
	}
	m.contents[sectionGlobal] = out
}
