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
	maxEntries       = 10_000
	maxQuoted        = 256 // bytes of a name that is remembered, or of an id in an error
	appPrefix        = "app."
	annotationPrefix = "annotation."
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
	annotations  bool
	valueSchema  *abi.Schema

	// These hold the state of the current record.
	message message
	out     abi.Builder // holds all its values
	headers []abi.Header
	// The current entry of a map is kept here, so that reading one allocates nothing.
	entryName, entryValue value

	names [64]string // of the last headers made from application properties, by position
}

func newStage(s abi.Settings) (guest.Stage, error) {
	key, err := newKeyExtractor(s.List(keySetting))
	d := &decoder{
		mode: s.String(modeSetting), headerSchema: optionalBytes, valueSchema: optionalString,
		key: key, showID: s.Bool(showIDSetting), annotations: s.Bool(annotationsSetting),
	}
	if d.mode == modeBytes {
		d.valueSchema = optionalBytes
	}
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
	if err := d.addEntries("application property", &m.application, d.addProperty); err != nil {
		return err
	}
	if d.annotations {
		if err := d.addEntries("annotation", &m.annotations, d.addAnnotation); err != nil {
			return err
		}
	}
	source := d.key.extract(m)
	key, err := d.text(abi.KindString, &source)
	if err != nil {
		return d.fail("the key", err)
	}
	var body abi.Value
	if !m.body.isNull() || m.has(sectionSequence) {
		start := d.out.Open(d.valueSchema.Type)
		d.out, err = appendBody(d.out, m, d.mode)
		if err != nil {
			return d.fail("the body", err)
		}
		body = d.close(start)
	}
	r.Key = abi.Data{Value: key, Schema: optionalString}
	r.Value = abi.Data{Value: body, Schema: d.valueSchema}
	r.Headers = d.headers
	return nil
}

// addEntries calls add for each entry of a section that is a map. kind is what errors call an entry.
func (d *decoder) addEntries(kind string, section *value, add func(position int, name, v *value) error) error {
	count, p, err := section.elements()
	switch {
	case section.code != codeMap && !section.isNull():
		err = errWrongType
	case count/2 > maxEntries:
		err = errors.New("has more than " + strconv.Itoa(maxEntries) + " entries")
	}
	if err != nil {
		return d.fail("the "+kind+" section", err)
	}
	for i := range int(count / 2) {
		p, err = cutEntry(p, &d.entryName, &d.entryValue)
		if err == nil {
			err = add(i, &d.entryName, &d.entryValue)
		}
		if err != nil {
			return d.fail(kind+" "+strconv.Itoa(i+1), err) // Its name is message content, so it is not quoted.
		}
	}
	if len(p) > 0 || count%2 != 0 {
		return d.fail("the "+kind+" section", errLeftOver)
	}
	return nil
}

// addProperty adds a header for one property. It allocates nothing if the sender keeps to the same names in the same order.
func (d *decoder) addProperty(position int, name, v *value) error {
	if !name.isText() {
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

// addAnnotation adds a header for one annotation. Brokers put maps and arrays there, so those are JSON in every mode.
func (d *decoder) addAnnotation(_ int, name, v *value) error {
	header, err := appendKey([]byte(annotationPrefix), name)
	if err != nil {
		return err
	}
	if !v.isContainer() {
		return d.addHeader(string(header), v)
	}
	text, err := appendJSON(nil, v)
	if err != nil {
		return err
	}
	return d.addHeader(string(header), &value{code: codeString, data: text})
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
	d.out, err = appendValue(d.out, v, d.mode)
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
