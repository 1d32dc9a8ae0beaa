package narrow

import (
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// narrow adds v to out, without the fields that are hidden in it.
func (n *node) narrow(out *abi.Builder, v abi.Value) error {
	if n.isVisible || v.IsNull() {
		out.Add(v)
		return nil
	}
	// To leave out such a parent would be no safer: a stage that masks a field inside it would silently mask nothing.
	if !v.Kind().IsObject() {
		return n.notAnObject(v.Kind())
	}
	var seen []*node
	start := out.Open(v.Kind())
	for key, value := range v.Entries() {
		if key.Kind() != abi.KindString {
			return fmt.Errorf("%v has a key that is not a string, so %s cannot choose among its fields; %s", n, Setting, n.adviceToShow())
		}
		child := n.children[string(key.Bytes())]
		if child == nil {
			continue
		}
		if slices.Contains(seen, child) {
			return fmt.Errorf("%v is there twice, so %s cannot tell which one to show; fix what produces the value", child, Setting)
		}
		seen = append(seen, child)
		out.Add(key)
		if err := child.narrow(out, value); err != nil {
			return err
		}
	}
	out.Close(start)
	return nil
}

// merge adds result to out, with the fields that are hidden in whole. That has passed narrow.
func (n *node) merge(out *abi.Builder, whole abi.Data, result abi.Value) error {
	if n.isVisible {
		out.Add(result)
		return nil
	}
	if whole.IsNull() && whole.Schema != nil && whole.Schema.Type == abi.KindStruct && result.Kind() == abi.KindStruct {
		whole.Value = structOfNulls(whole.Schema)
	}
	isReplaced := !result.Kind().IsObject() || whole.Schema != nil && result.Kind() != whole.Kind()
	if isReplaced && n.hidesFieldsOf(whole.Value) {
		return n.parentLost()
	}
	if isReplaced || whole.IsNull() {
		out.Add(result)
		return nil
	}
	return n.mergeObjects(out, whole, result)
}

func (n *node) mergeObjects(out *abi.Builder, whole abi.Data, result abi.Value) error {
	// unplaced holds the result's fields that are not yet in out.
	unplaced := map[string]abi.Value{}
	for key, value := range result.Entries() {
		if key.Kind() != abi.KindString {
			return fmt.Errorf("it gives %v a key that is not a string, which %s does not allow; have the plugin use strings", n, Setting)
		}
		unplaced[key.Text()] = value
	}

	start := out.Open(whole.Kind())
	for key, value := range whole.Entries() {
		child := n.children[string(key.Bytes())]
		returned, isReturned := unplaced[string(key.Bytes())]
		switch {
		case child == nil && isReturned:
			return n.overwritten("a field")
		case child == nil:
			out.Add(key)
			out.Add(value)
		case isReturned:
			name := key.Text()
			delete(unplaced, name)
			out.Add(key)
			if err := child.merge(out, abi.Data{Value: value, Schema: whole.Schema.Field(name)}, returned); err != nil {
				return err
			}
		case child.hidesFieldsOf(value):
			return child.parentLost()
		}
	}
	for key := range result.Entries() {
		if value, isNew := unplaced[string(key.Bytes())]; isNew {
			delete(unplaced, string(key.Bytes()))
			out.Add(key)
			out.Add(value)
		}
	}
	out.Close(start)
	return nil
}

// hidesFieldsOf reports whether v, which has passed narrow, holds a hidden field at any depth.
func (n *node) hidesFieldsOf(v abi.Value) bool {
	if n.isVisible {
		return false
	}
	for key, value := range v.Entries() {
		child := n.children[string(key.Bytes())]
		if child == nil || child.hidesFieldsOf(value) {
			return true
		}
	}
	return false
}

// structOfNulls stands for a null parent that a stage has filled in, since a struct must have every field of its schema.
func structOfNulls(s *abi.Schema) abi.Value {
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	for _, f := range s.Fields {
		b.Field(f.Name, nil)
	}
	b.Close(start)
	return abi.Value(b)
}

// adviceToShow says how to let the stage see all of a parent.
func (n *node) adviceToShow() string {
	if n.path == "" {
		return "remove " + Setting + " to show the plugin the whole value"
	}
	return fmt.Sprintf("list %s itself in %s to show the plugin all of it", n.path, Setting)
}

func (n *node) notAnObject(kind abi.Kind) error {
	advice := n.adviceToShow()
	if n.path == "" && (kind == abi.KindString || kind == abi.KindBytes) {
		advice = "set a value.converter that reads fields, such as JsonConverter, or " + advice
	}
	return fmt.Errorf("%v is %v and not an object, so %s cannot choose among its fields; %s", n, kind, Setting, advice)
}

func (n *node) parentLost() error {
	return fmt.Errorf("it removes or replaces %v, which holds fields that %s hides; have the plugin keep it, or %s", n, Setting, n.adviceToShow())
}

func (n *node) overwritten(field string) error {
	return fmt.Errorf("it writes %s that %v already has, and that %s hides; list that field there, or have the plugin write another name", field, n, Setting)
}
