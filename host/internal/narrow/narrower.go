package narrow

import (
	"errors"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
)

// maxCached is the number of schemas at which a cache is emptied.
const maxCached = 256

// A Narrower narrows and merges for one stage. It is not safe for concurrent use. Its errors never quote a value.
type Narrower struct {
	root   *node
	shown  map[*abi.Schema]*abi.Schema
	merged map[schemaPair]*abi.Schema
}

type schemaPair struct{ whole, result *abi.Schema }

// NewNarrower returns a narrower that shows the fields.
func (f *Fields) NewNarrower() *Narrower {
	return &Narrower{root: f.root, shown: map[*abi.Schema]*abi.Schema{}, merged: map[schemaPair]*abi.Schema{}}
}

// Narrow returns whole without its hidden fields. It builds the value at the end of arena.
func (n *Narrower) Narrow(arena *abi.Builder, whole abi.Data) (abi.Data, error) {
	if whole.IsNull() && !isObjectSchema(whole.Schema) {
		return abi.Data{}, nil
	}
	start := len(*arena)
	if err := n.root.narrow(arena, whole.Value); err != nil {
		return abi.Data{}, err
	}
	schema, err := n.shownSchema(whole.Schema)
	return abi.Data{Value: since(arena, start), Schema: schema}, err
}

// Merge returns what a stage has made of the narrowed whole, with the hidden fields back in their places.
// It builds the value at the end of arena.
func (n *Narrower) Merge(arena *abi.Builder, whole, result abi.Data) (abi.Data, error) {
	switch {
	case whole.IsNull() && result.IsNull():
		return whole, nil
	case !result.Kind().IsObject():
		return abi.Data{}, fmt.Errorf("it is %v, but with %s it must be an object; have the plugin return one, or remove that setting", result.Kind(), Setting)
	case whole.IsNull() && !isObjectSchema(whole.Schema):
		return result, nil
	case whole.Schema != nil && result.Schema == nil:
		return abi.Data{}, errors.New("it has no schema, but the fields that " + Setting + " hides have one; have the plugin keep the schema, or remove that setting")
	case whole.Schema == nil && result.Schema != nil:
		return abi.Data{}, errors.New("it has a schema, but the fields that " + Setting + " hides have none; have the plugin add no schema, or remove that setting")
	}
	schema, err := n.mergedSchema(whole.Schema, result.Schema)
	if err != nil {
		return abi.Data{}, err
	}
	start := len(*arena)
	if err := n.root.merge(arena, whole, result.Value); err != nil {
		return abi.Data{}, err
	}
	merged := abi.Data{Value: since(arena, start), Schema: schema}
	return merged, schema.Check(merged.Value)
}

func (n *Narrower) shownSchema(whole *abi.Schema) (*abi.Schema, error) {
	if whole == nil {
		return nil, nil
	}
	return cached(n.shown, whole, func() (*abi.Schema, error) { return n.root.narrowSchema(whole) })
}

func (n *Narrower) mergedSchema(whole, result *abi.Schema) (*abi.Schema, error) {
	if whole == nil {
		return nil, nil
	}
	return cached(n.merged, schemaPair{whole, result}, func() (*abi.Schema, error) {
		shown, err := n.shownSchema(whole)
		if err != nil {
			return nil, err
		}
		return n.root.mergeSchema(whole, shown, result)
	})
}

// cached returns the schema that the cache has for key. It builds one that is missing.
func cached[K comparable](cache map[K]*abi.Schema, key K, build func() (*abi.Schema, error)) (*abi.Schema, error) {
	if schema := cache[key]; schema != nil {
		return schema, nil
	}
	schema, err := build()
	if err != nil {
		return nil, err
	}
	if len(cache) >= maxCached {
		clear(cache)
	}
	cache[key] = schema
	return schema, nil
}

func since(arena *abi.Builder, start int) abi.Value {
	return abi.Value((*arena)[start:len(*arena):len(*arena)])
}
