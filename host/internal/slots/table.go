// Package slots is the host's side of the fields form, in which a stage gets only the fields that it has named.
//
// An [Opener] finds those fields in a record's value, and notes where each stands. The guest answers with edits, and an
// [Editor] makes the result from the edits and the original, copying what lies between. The original may be a value,
// or the bytes on the topic if their converter has a [Syntax].
package slots

import (
	"encoding/binary"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Slot is what a guest says of one field that a stage names, or of one of its parents.
type Slot struct {
	Number, Parent int // The record's value has the number 0.
	Name           string
	// Whole says that the stage uses the field itself, and not only fields inside it.
	Whole bool
	// IsCheck says that the stage looks for the field only to notice a mistake in its settings.
	IsCheck bool
	// MovesTo is the slot to which the stage may move the field, or 0.
	MovesTo int
	// KeyOf is the lookup in which the stage looks the field up, if it has said so.
	KeyOf string
}

// A Table holds the slots of the stages that share a call. It never changes.
type Table struct {
	nodes    []*Node // by number; nil for a slot that none of the stages has
	maxDepth int
}

// A Node is one slot in a table.
type Node struct {
	Number int
	Name   string

	parent   *Node
	depth    int
	whole    bool
	children map[string]*Node
	// hints has a bit for the [hint] of each child's name. It spares most other fields the lookup in children.
	hints [4]uint64
	// emptyTable is what the open form of the record's value starts with. Only the root has it.
	emptyTable []byte
}

// NewTable returns the table for the slots of one instance, among which each parent comes before its children.
// The values that it makes may nest maxDepth deep.
func NewTable(all []Slot, maxDepth int) *Table {
	t := &Table{nodes: []*Node{{}}, maxDepth: maxDepth}
	for _, s := range all {
		for len(t.nodes) <= s.Number {
			t.nodes = append(t.nodes, nil)
		}
		if t.nodes[s.Number] == nil {
			t.nodes[s.Number] = t.nodes[s.Parent].addChild(s)
		}
		node := t.nodes[s.Number]
		node.whole = node.whole || s.Whole
	}
	// A field that is moved is used by whoever uses it in its new place.
	for changed := true; changed; {
		changed = false
		for _, s := range all {
			from, to := t.nodes[s.Number], t.nodes[s.MovesTo]
			if s.MovesTo != 0 && !from.whole && (!to.IsUnread() || !from.IsUnread()) {
				from.whole, changed = true, true
			}
		}
	}
	root := t.Root()
	root.emptyTable = make([]byte, len(t.nodes)*abi.SlotEntrySize)
	binary.LittleEndian.PutUint32(root.emptyTable, uint32(len(t.nodes)))
	return t
}

func (n *Node) addChild(s Slot) *Node {
	child := &Node{Number: s.Number, Name: s.Name, parent: n, depth: n.depth + 1}
	if n.children == nil {
		n.children = map[string]*Node{}
	}
	n.children[s.Name] = child
	h := hint([]byte(s.Name))
	n.hints[h>>6] |= 1 << (h & 63)
	return child
}

// Root returns the node of the record's value.
func (t *Table) Root() *Node { return t.nodes[0] }

// Node returns the node of a slot that the table has.
func (t *Table) Node(slot int) *Node { return t.nodes[slot] }

// Child returns the node of the field called name, or nil if no stage has named it.
func (n *Node) Child(name []byte) *Node {
	if h := hint(name); n.hints[h>>6]&(1<<(h&63)) == 0 {
		return nil
	}
	return n.children[string(name)]
}

// MayOpen reports whether the stages use only fields inside this one.
func (n *Node) MayOpen() bool { return !n.whole && (n.children != nil || n.parent == nil) }

// IsUnread reports whether the stages only ask if the field is there, and remove or rename it.
func (n *Node) IsUnread() bool { return !n.whole && n.children == nil }

// hint is a cheap hash of a name.
func hint(name []byte) uint8 {
	if len(name) == 0 {
		return 0
	}
	return uint8(len(name))*29 + name[0]*7 + name[len(name)-1]
}

// openKind returns the kind that stands for an open map or struct.
func openKind(object abi.Kind) abi.Kind { return object - abi.KindMap + abi.KindOpenMap }
