// Package resources turns resource documents (kind: connection, stream and secret) into
// flat configs of the Confluent Cloud sink. docs/confluent-yaml.md describes them.
package resources

import (
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// MaxStreams is how many streams one connection may have.
const MaxStreams = 2_000

const (
	maxDocuments = 10_000
	// maxProblems is how many warnings, and how many errors, are listed at once.
	maxProblems = 100
)

// A Problem is something wrong with a document. Its Setting is the part's path, such as spec.type.
type Problem struct {
	settings.Problem
	At configfile.Place
}

// A Set is the documents of some files, which refer to each other by name. Its zero value is empty.
// A document's spec is read only when a connection needs it, so an error in an unused document stops nothing.
type Set struct {
	connections, streams, secrets index
	secretIDs                     index

	problems         []Problem
	errors, warnings int
}

type document struct {
	name       string
	root, spec part

	// These cache a stream's settings or a secret's value.
	read     bool
	settings []setting
	value    string
}

// An index holds documents by name, and keeps their order.
type index struct {
	names  []string
	byName map[string]*document
}

func (x *index) add(name part, d *document) {
	key := name.text()
	if first := x.byName[key]; first != nil {
		name.errorf("%q is taken by the document at %s; remove or rename one", key, first.root.at)
		return
	}
	if x.byName == nil {
		x.byName = map[string]*document{}
	}
	x.names = append(x.names, key)
	x.byName[key] = d
}

// Add adds a file's documents.
func (s *Set) Add(file *configfile.File) {
	whole := part{set: s, at: configfile.Place{Path: file.Path}}
	if len(file.Documents) > maxDocuments {
		whole.errorf("it has more than %d documents; split it", maxDocuments)
		return
	}
	budget := maxExpanded
	for _, node := range file.Documents {
		root := whole.child("", node, node.Line)
		if !fits(node, 0, &budget) {
			root.errorf("with its aliases expanded, the file is larger than %d bytes or nests deeper than %d", maxExpanded, maxDepth)
			return
		}
		s.add(root)
	}
}

func (s *Set) add(root part) {
	top := root.mapping("kind", "metadata", "spec_version", "spec", "status")
	kind := top.get("kind")
	versions := []string{"v1"}
	var into *index
	switch strings.ToLower(kind.text()) {
	case "connection":
		into = &s.connections
		versions = []string{"v1", "v2"}
	case "stream":
		into = &s.streams
	case "secret":
		into = &s.secrets
	case "pipeline":
		kind.warnf("Ferrule runs no SQL pipelines, so this one is ignored; something else must write its output stream")
		return
	default:
		kind.errorf("must be connection, stream or secret")
		return
	}
	if version := top.get("spec_version"); version.given() {
		version.choice(versions...)
	}
	metadata := top.get("metadata").mapping("name", "id", "description", "tags")
	d := &document{name: metadata.get("name").required(), root: root, spec: top.get("spec")}
	if d.name == "" {
		return
	}
	into.add(metadata.get("name"), d)
	if id := metadata.get("id"); into == &s.secrets && id.text() != "" {
		s.secretIDs.add(id, d)
	}
}

// ConnectionNames returns the names of the connections, in the order of their documents.
func (s *Set) ConnectionNames() []string { return slices.Clone(s.connections.names) }

// StreamNames returns the names of the streams, in the order of their documents.
func (s *Set) StreamNames() []string { return slices.Clone(s.streams.names) }

// DropConnections forgets the connections that have been added so far.
func (s *Set) DropConnections() { s.connections = index{} }

// TakeProblems returns the problems that were found since the last call.
func (s *Set) TakeProblems() []Problem {
	found := s.problems
	s.problems = nil
	s.errors, s.warnings = 0, 0
	return found
}

func (s *Set) note(p Problem) {
	count := &s.errors
	if p.Warning {
		count = &s.warnings
	}
	if *count > maxProblems || slices.Contains(s.problems, p) {
		return
	}
	*count++
	if *count > maxProblems {
		p.Setting = ""
		p.Message = "further problems are not listed"
	}
	s.problems = append(s.problems, p)
}
