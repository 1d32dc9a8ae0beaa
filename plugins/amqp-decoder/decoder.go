package main

import (
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const (
	// A property can be three bytes of a message and is far more as a header, so their number needs a limit of its own.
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

	// For the record at hand.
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
	raw, m := r.Value.Bytes(), &d.message
	const growth = 256 // of the fields, as text; the rest of the room is for Base64
	*m, d.out, d.headers = message{}, guest.Scratch(len(raw)+len(raw)/3+growth), d.headers[:0]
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
		if d.out, err = appendBody(d.out, m, d.mode); err != nil {
			return d.fail("the body", err)
		}
		body = d.close(start)
	}
	r.Key, r.Value, r.Headers = abi.Data{Value: key, Schema: optionalString}, abi.Data{Value: body, Schema: optionalString}, d.headers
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
		if p, err = name.cut(p); err == nil {
			p, err = v.cut(p)
		}
		if err == nil {
			err = d.addProperty(i, &name, &v)
		}
		if err != nil {
			return d.fail("application property "+strconv.Itoa(i+1), err) // Its name is content.
		}
	}
	if len(p) > 0 || count%2 != 0 {
		return d.fail(section, errLeftOver)
	}
	return nil
}

// addProperty allocates nothing for a sender that sends the same names in the same order, as most do.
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
		if header = appPrefix + string(name.data); len(header) <= maxQuoted {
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

// close ends the last value in out. When out moves to grow, the earlier values keep the memory that they had.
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
