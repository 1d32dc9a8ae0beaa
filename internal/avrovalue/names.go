package avrovalue

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/ferrule-connect/ferrule/abi"
)

type digest = [sha256.Size]byte

// names gives each named type of an Avro schema a unique name. Connect allows different structs to share a name, or to
// have none, but Avro does not.
type names struct {
	given   map[definition]string
	taken   map[string]bool
	uses    map[string]int // how many names have been tried for each wanted one
	digests map[*abi.Schema]digest
}

type definition struct {
	wanted string
	digest digest
}

func newNames() *names {
	return &names{given: map[definition]string{}, taken: map[string]bool{}, uses: map[string]int{}, digests: map[*abi.Schema]digest{}}
}

// claim returns the name for s: the wanted one, or that with 2, 3 and so on after it.
func (n *names) claim(wanted string, s *abi.Schema) (name string, isNew bool) {
	key := definition{wanted, n.digest(s)}
	if name, ok := n.given[key]; ok {
		return name, false
	}
	for name == "" || n.taken[name] {
		n.uses[wanted]++
		name = wanted
		if n.uses[wanted] > 1 {
			name += strconv.Itoa(n.uses[wanted])
		}
	}
	n.given[key] = name
	n.taken[name] = true
	return name, true
}

// digest hashes a type's definition. It leaves out what each use of the type adds, such as a field's default.
func (n *names) digest(s *abi.Schema) digest {
	sum, ok := n.digests[s]
	if ok {
		return sum
	}
	h := sha256.New()
	own := withoutFieldDefault(s)
	fmt.Fprintf(h, "%d %q %q %q %x", s.Type, s.Name, s.Doc, own.Parameters, own.Default)
	if s.Version != nil {
		fmt.Fprint(h, " ", *s.Version)
	}
	for _, f := range append(slices.Clip(s.Fields), abi.Field{Schema: s.Keys}, abi.Field{Schema: s.Values}) {
		if f.Schema != nil {
			fmt.Fprintf(h, " %q %t %x %x", f.Name, f.Schema.Optional, f.Schema.Default, n.digest(f.Schema))
		}
	}
	h.Sum(sum[:0])
	n.digests[s] = sum
	return sum
}

// apart returns s, or a copy that will get a name of its own when an equal schema has been seen. A union cannot hold one type twice.
func (n *names) apart(s *abi.Schema, seen map[digest]int) *abi.Schema {
	sum := n.digest(s)
	seen[sum]++
	if seen[sum] > 1 {
		s = s.Clone()
		n.digests[s] = sha256.Sum256(fmt.Append(sum[:], seen[sum]))
	}
	return s
}

// withoutFieldDefault removes a default that came from an Avro field, and so is not part of the field's type.
func withoutFieldDefault(s *abi.Schema) *abi.Schema {
	if _, flagged := s.Parameter(fieldDefaultFlag); !flagged {
		return s
	}
	s = s.Clone()
	s.Default = nil
	s.Parameters = slices.DeleteFunc(s.Parameters, func(p abi.Parameter) bool { return p.Name == fieldDefaultFlag })
	return s
}

// scrub follows Confluent, which URL-encodes a name before it puts in underscores: a$ becomes a_24.
func (o Options) scrub(name string) string {
	if !o.ScrubNames || name == "" {
		return name
	}
	name = strings.NewReplacer("%2A", "_", "~", "_7E", "%", "_", "+", "_", "-", "_", ".", "_").Replace(url.QueryEscape(name))
	if name[0] >= '0' && name[0] <= '9' {
		return "x" + name
	}
	return name
}

func (d *deriver) checked(name string) string {
	name = d.options.scrub(name)
	if d.err == nil && avro.JavaNaming(name) != nil {
		d.err = fmt.Errorf("Avro does not allow the name %q; rename it, or set scrub.invalid.names=true", name) //nolint:staticcheck // Avro is a name.
	}
	return name
}
