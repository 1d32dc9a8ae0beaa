package meter

const (
	maxTables       = 64
	maxTableEntries = 1 << 20 // in all tables
	// maxArity bounds the values that one call or branch moves. Browsers set the same limit.
	maxArity = 1000
)

const (
	externFunc   = 0
	externGlobal = 3
)

func (m *module) types(r *reader) []byte {
	valueTypes := func() uint32 {
		n := r.count()
		if n > maxArity {
			r.fail("a function type has %d parameters or results; the limit is %d", n, maxArity)
			return 0
		}
		for range n {
			r.valueType()
		}
		return n
	}
	n := r.count()
	start := r.pos
	for range n {
		if r.byte() != typeFunc {
			r.fail("only function types are in WebAssembly 2.0")
			break
		}
		m.typeParams = append(m.typeParams, valueTypes())
		valueTypes()
	}
	out := append(appendU32(nil, n+1), r.since(start)...)
	return append(out, typeFunc, 0, 1, typeI64)
}

func (m *module) imports(r *reader) []byte {
	n := r.count()
	start := r.pos
	for i := uint32(0); i < n && r.err == nil; i++ {
		from, name := r.bytes(), r.bytes()
		if string(from) == ImportModule {
			r.fail("the import module %q is reserved for the host; is the module already metered?", ImportModule)
		}
		switch r.byte() {
		case externFunc:
			r.u32()
			m.refill++
			m.imported = append(m.imported, Import{string(from), string(name)})
		case externGlobal:
			r.valueType()
			r.byte()
			m.counter++
		default:
			r.fail("import %.64q %.64q is no function or global; a module must define its own memory and tables", from, name)
		}
	}
	out := append(appendU32(nil, n+1), r.since(start)...)
	out = appendBytes(appendBytes(out, []byte(ImportModule)), []byte(ImportName))
	return appendU32(append(out, externFunc), uint32(len(m.typeParams)))
}

func (m *module) functions(r *reader) []byte {
	start := r.pos
	for range r.count() {
		t := r.u32()
		if t >= uint32(len(m.typeParams)) {
			r.fail("type %d does not exist", t)
			break
		}
		m.funcParams = append(m.funcParams, m.typeParams[t])
	}
	return r.since(start)
}

// tables gives every table a maximum. What the minimums leave of
// maxTableEntries is shared equally, as room to grow.
func tables(r *reader) []byte {
	n := r.count()
	if n > maxTables {
		r.fail("the module has %d tables; the limit is %d", n, maxTables)
		return nil
	}
	all := make([]struct {
		elem     byte
		min, max uint32
	}, n)
	spare := uint32(maxTableEntries)
	for i := range all {
		t := &all[i]
		t.elem = r.refType()
		flags := r.byte()
		t.min, t.max = r.u32(), maxTableEntries
		if flags == 1 {
			t.max = r.u32()
		} else if flags != 0 {
			r.fail("shared and 64-bit tables are not in WebAssembly 2.0")
		}
		if t.min > spare {
			r.fail("the tables start with more than the limit of %d entries", maxTableEntries)
			return nil
		}
		spare -= t.min
	}
	out := appendU32(nil, n)
	for _, t := range all {
		out = appendU32(append(out, t.elem, 1), t.min)
		out = appendU32(out, min(t.max, t.min+spare/n))
	}
	return out
}

func (m *module) memories(r *reader) []byte {
	const pageSize = 64 << 10
	start := r.pos
	for range r.count() {
		hasMaximum := r.byte()&1 != 0
		m.memorySize = uint64(r.u32()) * pageSize
		if hasMaximum {
			r.u32()
		}
	}
	return r.since(start)
}

func (m *module) globals(r *reader) []byte {
	n := r.count()
	m.counter += n
	out := appendU32(nil, n)
	for i := uint32(0); i < n && r.err == nil; i++ {
		out = m.appendConstExpr(append(out, r.valueType(), r.byte()), r)
	}
	return out
}

func (m *module) exports(r *reader) []byte {
	n := r.count()
	out := appendU32(nil, n)
	for i := uint32(0); i < n && r.err == nil; i++ {
		out = appendBytes(out, r.bytes())
		kind, index := r.byte(), r.u32()
		out = append(out, kind)
		if kind == externFunc {
			out = m.appendEntry(out, r, index)
		} else {
			out = appendU32(out, index)
		}
	}
	return out
}

// appendEntry appends the new index of a function that the host may call. wazero
// would call an imported one without its listeners, which hold the host's checks.
func (m *module) appendEntry(b []byte, r *reader, i uint32) []byte {
	if i < m.refill {
		r.fail("function %d is imported; a module must define those that it exports or starts with", i)
	}
	return m.appendFunc(b, i)
}

func (m *module) elements(r *reader) []byte {
	const (
		inactive    = 1 // passive or declarative
		namesTable  = 2 // if active
		expressions = 4 // in place of function indexes
	)
	n := r.count()
	out := appendU32(nil, n)
	for i := uint32(0); i < n && r.err == nil; i++ {
		form := r.u32()
		if form > inactive|namesTable|expressions {
			r.fail("unknown segment form %d", form)
		}
		out = appendU32(out, form)
		if form&inactive == 0 {
			if form&namesTable != 0 {
				out = appendU32(out, r.u32())
			}
			out = m.appendConstExpr(out, r)
		}
		switch typed := form&(inactive|namesTable) != 0; {
		case typed && form&expressions != 0:
			out = append(out, r.refType())
		case typed:
			out = append(out, r.byte())
		}
		items := r.count()
		out = appendU32(out, items)
		for range items {
			if form&expressions != 0 {
				out = m.appendConstExpr(out, r)
			} else {
				out = m.appendFunc(out, r.u32())
			}
		}
	}
	return out
}

// appendConstExpr copies a constant expression, which in WebAssembly 2.0 is one instruction.
func (m *module) appendConstExpr(out []byte, r *reader) []byte {
	in := r.instruction()
	if in.op == opRefFunc {
		out = m.appendFunc(append(out, opRefFunc), in.arg)
	} else {
		out = append(out, in.raw...)
	}
	if in.op == opEnd || r.byte() != opEnd {
		r.fail("a constant expression must be one instruction")
	}
	return append(out, opEnd)
}
