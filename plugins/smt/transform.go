package main

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
)

type apply = func(*abi.Record) error

// A transform describes an SMT that exists as both Name$Key and Name$Value.
type transform struct {
	name, doc string
	settings  []abi.Setting
	writes    abi.Parts // besides its operand
	// table is set if Connect copies a map with no schema into a new HashMap. It returns that HashMap's table size
	// for a number of entries. A key's entries are then put in the HashMap's order, because the order affects its bytes.
	table     func(entries int) int
	configure func(abi.Settings, *operand) (apply, error)
}

func keyAndValue(t transform) []guest.Provider { return bothForms(t.form) }

func bothForms(form func(suffix string, part abi.Parts) guest.Provider) []guest.Provider {
	return []guest.Provider{form("$Key", abi.PartKey), form("$Value", abi.PartValue)}
}

func (t transform) form(suffix string, part abi.Parts) guest.Provider {
	return guest.Provider{
		Types: apache("transforms", t.name+suffix), Doc: t.doc, Settings: t.settings,
		New: func(s abi.Settings) (guest.Stage, error) {
			operand := newOperand(part, s)
			apply, err := t.configure(s, operand)
			if operand.isKey && t.table != nil {
				apply = t.orderingKey(apply)
			}
			return guest.Stage{Reads: operand.alsoReads, Writes: part | t.writes, Fields: operand.fields, Apply: apply}, errors.Join(operand.err, err)
		},
	}
}

func (t transform) orderingKey(apply apply) apply {
	return func(r *abi.Record) error {
		entries := r.Key.Len()
		err := apply(r)
		if err == nil && r.Key.Schema == nil && r.Key.Kind() == abi.KindMap {
			r.Key.Value = clone(r.Key.Value)
			java.HashOrder(r.Key.Value, t.table(entries))
		}
		return err
	}
}

func clone(v abi.Value) abi.Value { return abi.Value(append(guest.Scratch(len(v)), v...)) }

func number(kind abi.Kind, n int64) abi.Value {
	b := guest.Scratch(0)
	b.Int(kind, n)
	return abi.Value(b)
}

func settingError(name, problem string) error {
	return &abi.SettingError{Setting: name, Message: problem}
}
