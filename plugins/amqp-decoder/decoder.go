package main

import (
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const (
	// A property can take only three bytes of a message, but far more as a header, so their number has its own limit.
	maxProperties = 10_000
	maxQuoted     = 256 // bytes of a name that is remembered, or of an id in an error
	appPrefix     = "app."
)

var (
	optionalString = &abi.Schema{Type: abi.KindString, Optional: true}
	optionalBytes  = &abi.Schema{Type: abi.KindBytes, Optional: true}
)

type decoder struct {
	mode         string
	headerSchema *abi.Schema
	key          keyExtractor
	showID       bool

	// These hold the state of the current record.
	message message
	out     abi.Builder // holds all its values
	headers []abi.Header

	names [64]string // of the last headers made from application properties, by position
}

func newStage(s abi.Settings) (guest.Stage, error) {
	key, err := newKeyExtractor(s.List(keySetting))
	d := &decoder{mode: s.String(modeSetting), headerSchema: optionalBytes, key: key, showID: s.Bool(showIDSetting)}
	if s.String(formatSetting) == "STRING" {
		d.headerSchema = optionalString
	}
	return guest.Stage{Reads: abi.PartValue, Writes: abi.PartKey | abi.PartValue | abi.PartHeaders, Apply: d.apply}, err
}

func (d *decoder) apply(r *abi.Record) error {
	if r.Value.Kind() != abi.KindBytes {
		return errors.New("the decoder needs the bytes of an AMQP message, but got " + r.Value.Kind().String())
	}
	raw := r.Value.Bytes()
	m := &d.message
	*m = message{}
	// Base64 makes the body a third larger, and the fields grow a little as text.
	const fieldGrowth = 256
	d.out = guest.Scratch(len(raw) + len(raw)/3 + fieldGrowth)
	d.headers = d.headers[:0]
	if err := m.read(raw); err != nil {
		return d.fail("the message", err)
	}
	for i := range m.fields {
		if field := &m.fields[i]; !field.isNull() {
			if err := d.addHeader(fieldHeaders[i], field); err != nil {
				return d.fail("the field "+fieldHeaders[i][len("msg."):], err)
			}
		}
	}
	if err := d.addApplicationProperties(); err != nil {
		return err
	}
	source := d.key.extract(m)
	key, err := d.text(abi.KindString, &source)
	if err != nil {
		return d.fail("the key", err)
	}
	var body abi.Value
	if !m.body.isNull() || m.has(sectionSequence) {
		start := d.out.Open(abi.KindString)
		d.out, err = appendBody(d.out, m, d.mode)
		if err != nil {
			return d.fail("the body", err)
		}
		body = d.close(start)
	}
	r.Key = abi.Data{Value: key, Schema: optionalString}
	r.Value = abi.Data{Value: body, Schema: optionalString}
	r.Headers = d.headers
	return nil
}

func (d *decoder) addApplicationProperties() error {
	const section = "the application-properties section"
	count, p, err := d.message.application.elements()
	if err != nil {
		return d.fail(section, err)
	} else if count/2 > maxProperties {
		return d.fail(section, errors.New("has more than "+strconv.Itoa(maxProperties)+" entries"))
	}
	var name, v value
	for i := range int(count / 2) {
		p, err = name.cut(p)
		if err == nil {
			p, err = v.cut(p)
		}
		if err == nil {
			err = d.addProperty(i, &name, &v)
		}
		if err != nil {
			return d.fail("application property "+strconv.Itoa(i+1), err) // Its name is message content, so it is not quoted.
		}
	}
	if len(p) > 0 || count%2 != 0 {
		return d.fail(section, errLeftOver)
	}
	return nil
}

// addProperty adds a header for one property. It allocates nothing if the sender keeps to the same names in the same order.
func (d *decoder) addProperty(position int, name, v *value) error {
	if name.code != codeString && name.code != codeSymbol {
		return errors.New("has a name that is not text")
	}
	last := &d.names[position%len(d.names)]
	header := *last
	if header == "" || header[len(appPrefix):] != string(name.data) {
		if !utf8.Valid(name.data) {
			return errors.New("has a name that is not UTF-8")
		}
		header = appPrefix + string(name.data)
		if len(header) <= maxQuoted {
			*last = header
		}
	}
	return d.addHeader(header, v)
}

func (d *decoder) addHeader(name string, v *value) error {
	text, err := d.text(d.headerSchema.Type, v)
	d.headers = append(d.headers, abi.Header{Name: name, Data: abi.Data{Value: text, Schema: d.headerSchema}})
	return err
}

// text returns the text for v as a string or as bytes, or nil for null.
func (d *decoder) text(kind abi.Kind, v *value) (_ abi.Value, err error) {
	if v.isNull() {
		return nil, nil
	}
	start := d.out.Open(kind)
	d.out, err = appendText(d.out, v)
	return d.close(start), err
}

// close ends the last value in out. If out is reallocated as it grows, earlier values keep pointing to their old memory.
func (d *decoder) close(start int) abi.Value {
	d.out.Close(start)
	return abi.Value(d.out[start:len(d.out):len(d.out)])
}

func (d *decoder) fail(where string, problem error) error {
	text := where + " " + problem.Error()
	if d.showID {
		id := d.message.fields[fieldMessageID]
		if id, err := appendText(nil, &id); err == nil {
			text += " (message id " + strconv.Quote(string(id[:min(len(id), maxQuoted)])) + ")"
		}
	}
	return errors.New(text)
}
