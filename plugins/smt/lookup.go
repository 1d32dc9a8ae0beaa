package main

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

var lookupValue = guest.Provider{
	Types: own("Lookup$Value"),
	Doc:   "Looks up a field of the value in one of the connector's lookups, and puts the answer in another field. A tombstone passes unchanged.",
	Settings: []abi.Setting{
		{Name: "lookup", Required: true, Doc: "A name that the connector lists in `lookups`."},
		{Name: "key.field", Required: true, Doc: "The field that holds the key."},
		{Name: "target.field", Required: true, Doc: "The field that gets the answer. In a value with a schema, an answer with none becomes a string of JSON."},
		{Name: "on.missing", Default: "null", Choices: []string{"null", "drop", "fail"}, Doc: "What becomes of a record whose key is null or not found: its target field is null, or it is dropped, or it fails."},
		fieldSyntax, replaceNullWithDefault,
	},
	New: newLookupValue,
}

// An enrichment is a configured Lookup$Value.
type enrichment struct {
	operand     *operand
	lookup      *guest.Lookup
	key, target path
	// whenMissing is what a record with no answer returns, or nil if it goes on.
	whenMissing error
	// extend returns the value's schema with the target field, which has the schema of answers.
	extend  func(*abi.Schema) (*abi.Schema, error)
	answers *abi.Schema

	// misses counts the records until the first has an answer, and is -1 after that.
	misses  int
	settled *settled
	general apply
}

func newLookupValue(s abi.Settings) (guest.Stage, error) {
	o := newOperand(abi.PartValue, s)
	e := &enrichment{operand: o, lookup: guest.NewLookup(s.String("lookup")), key: o.pathToOne("key.field", s.String("key.field"))}
	o.fields[0].MarkAsKeyOf(e.lookup)
	o.usesOnlyNames = true
	e.target = o.pathToOne("target.field", s.String("target.field"))
	if e.target.endsInSubscript() {
		o.refuse("target.field", "ends in a subscript; end it with the field's name")
	}
	switch s.String("on.missing") {
	case "drop":
		e.whenMissing = guest.ErrDrop
	case "fail":
		e.whenMissing = errors.New("the lookup " + s.String("lookup") + " has nothing for the key in " + e.key.text)
	}
	e.settled, e.general = o.settling(e.apply)
	stage := guest.Stage{Writes: abi.PartValue, Fields: o.fields, Apply: e.general}
	if len(e.target.steps) == 1 && !hasSubscript(e.key.steps) {
		stage.Apply = e.applyQuickly
	}
	return stage, o.err
}

// applyQuickly takes the short way if the key is in its slot, and the answer has the schema of the last one.
func (e *enrichment) applyQuickly(r *abi.Record) error {
	if !e.settled.holdsFor(r) || e.misses >= 0 {
		return e.general(r)
	}
	key := e.key.slot.Value()
	if len(key) <= 1 { // A key that is missing or null may have a default, or a parent of the wrong kind.
		return e.general(r)
	}
	answer, err := e.lookup.Get(key)
	if err != nil {
		return err
	}
	if e.whenMissing != nil && answer.IsNull() || r.Value.Schema != nil && answer.Schema != e.answers {
		return e.general(r)
	}
	e.target.slot.Put(answer.Value)
	e.settled.retype(r)
	return nil
}

func (e *enrichment) apply(r *abi.Record) error {
	d := &r.Value
	if d.IsNull() {
		return nil
	}
	if err := e.operand.open(d); err != nil {
		return err
	}
	key, err := e.operand.read(d, e.key)
	if err != nil {
		return err
	}
	answer, err := e.lookup.Get(key.Value)
	if err != nil {
		return err
	}
	e.countMiss(answer.IsNull())
	if e.whenMissing != nil && answer.IsNull() {
		return e.whenMissing
	}
	if d.Schema != nil {
		answer = withSchema(answer)
		d.Schema, err = e.schemaFor(d.Schema, answer.Schema)
		if err != nil {
			return err
		}
	}
	return e.target.put(&d.Value, answer.Value)
}

// suspiciousMisses is how many records find nothing before that looks like a mistake in the config.
const suspiciousMisses = 100

// countMiss raises a notice while no record has ever had an answer.
func (e *enrichment) countMiss(isMiss bool) {
	switch {
	case e.misses < 0:
	case !isMiss:
		if e.misses >= suspiciousMisses {
			guest.Notice("")
		}
		e.misses = -1
	default:
		e.misses++
		if e.misses == suspiciousMisses {
			guest.Notice("no key has been found so far; check key.field" + e.key.hint() + ", and the lookup's URL or the converter of its topic's keys")
		}
	}
}

var optionalString = &abi.Schema{Type: abi.KindString, Optional: true}

// withSchema makes text of an answer that has no schema. One that was inferred from it would differ from record to record.
func withSchema(answer abi.Data) abi.Data {
	switch {
	case answer.Schema != nil:
		return answer
	case answer.IsNull() || answer.Kind() == abi.KindString:
		return abi.Data{Value: answer.Value, Schema: optionalString}
	}
	b := guest.Scratch(2 * len(answer.Value))
	start := b.Open(abi.KindString)
	b = jsonvalue.Append(b, answer.Value)
	b.Close(start)
	return abi.Data{Value: abi.Value(b), Schema: optionalString}
}

func (e *enrichment) schemaFor(from, answers *abi.Schema) (*abi.Schema, error) {
	if answers != e.answers {
		e.answers = answers
		e.settled.isKnown = false
		e.extend = guest.Derive(func(from *abi.Schema) (*abi.Schema, error) {
			to := copied(from)
			return to, e.target.putSchema(to, answers)
		})
	}
	return e.extend(from)
}
