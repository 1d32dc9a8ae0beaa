package meter

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// stalePrefixes name the custom sections that hold code offsets or function
// indexes, which the rewrite makes wrong.
var stalePrefixes = []string{
	".debug_", "external_debug_info", "sourceMappingURL", "metadata.code.", "reloc.", "linking",
}

// appendCustom appends the custom sections that are still valid after the rewrite.
func (m *module) appendCustom(out []byte) ([]byte, error) {
	named := false
	for _, r := range m.custom {
		name := r.name()
		stale := slices.ContainsFunc(stalePrefixes, func(p string) bool { return strings.HasPrefix(string(name), p) })
		var content []byte
		switch {
		case string(name) == "name":
			if !named {
				content = m.names(&r)
				named = true
			}
		case !stale:
			content = r.wasm[r.pos:r.end]
		}
		if r.err != nil {
			return nil, fmt.Errorf("custom section %.64q: %w", name, r.err)
		}
		if len(content) > 0 { // wazero refuses an empty one at a module's end.
			out = appendBytes(append(out, sectionCustom), append(appendBytes(nil, name), content...))
		}
	}
	return out, nil
}

// names keeps what stack traces use: the names of the module and its functions.
func (m *module) names(r *reader) (out []byte) {
	const moduleName, functionNames = 0, 1
	for r.more() {
		id, s := r.byte(), r.sub()
		var content []byte
		switch id {
		case moduleName:
			content = appendBytes(nil, s.name())
		case functionNames:
			n := s.count()
			content = appendU32(nil, n)
			for range n {
				content = m.appendFunc(content, s.u32())
				content = appendBytes(content, s.name())
			}
		default:
			continue
		}
		r.err = s.finish()
		if r.err != nil {
			return nil
		}
		out = appendBytes(append(out, id), content)
	}
	return out
}

func (r *reader) name() []byte {
	name := r.bytes()
	if !utf8.Valid(name) {
		r.fail("a name is not UTF-8")
	}
	return name
}
