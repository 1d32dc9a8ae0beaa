package main

import (
	"encoding/base64"
	"errors"
	"strconv"

	"github.com/ferrule-connect/ferrule/plugins/internal/jsontext"
)

// maxEmptyElements limits the array elements of one value that take no bytes, such as nulls. A few bytes can claim billions.
const maxEmptyElements = 100_000

// A jsonWriter writes one AMQP value as JSON.
type jsonWriter struct {
	out           []byte
	depth         int
	emptyElements int
}

func appendJSON(dst []byte, v *value) ([]byte, error) {
	w := jsonWriter{out: dst}
	err := w.value(v)
	return w.out, err
}

// appendSequences appends one array that has the items of every sequence section.
func appendSequences(dst []byte, sequences []value) ([]byte, error) {
	w := jsonWriter{out: append(dst, '['), depth: 1}
	for i := range sequences {
		if err := w.listItems(&sequences[i]); err != nil {
			return w.out, err
		}
	}
	return append(w.out, ']'), nil
}

func (w *jsonWriter) value(v *value) error {
	if !v.isContainer() {
		return w.scalar(v)
	}
	if w.depth == jsontext.MaxDepth {
		return errors.New("nests more than " + strconv.Itoa(jsontext.MaxDepth) + " levels deep")
	}
	brackets := "[]"
	if v.code == codeMap {
		brackets = "{}"
	}
	w.out = append(w.out, brackets[0])
	w.depth++
	var err error
	switch v.code {
	case codeMap:
		err = w.mapEntries(v)
	case codeArray:
		err = w.arrayItems(v)
	default:
		err = w.listItems(v)
	}
	w.depth--
	w.out = append(w.out, brackets[1])
	return err
}

// separate writes a comma, unless a container has just been opened.
func (w *jsonWriter) separate() {
	if last := w.out[len(w.out)-1]; last != '[' && last != '{' {
		w.out = append(w.out, ',')
	}
}

func (w *jsonWriter) listItems(list *value) error {
	count, p, err := list.elements()
	if err != nil {
		return err
	}
	var item value
	for range count {
		p, err = item.cut(p)
		if err != nil {
			return err
		}
		w.separate()
		if err := w.value(&item); err != nil {
			return err
		}
	}
	return checkEnd(p)
}

// arrayItems writes the items of an array, which share one format code and its descriptors.
func (w *jsonWriter) arrayItems(array *value) error {
	count, p, err := array.elements()
	var item value
	for err == nil && len(p) > 0 && p[0] == codeDescribed {
		p, err = item.cut(p[1:])
	}
	if err != nil || count == 0 {
		return err
	}
	if len(p) == 0 {
		return errCutShort
	}
	code, p := p[0], p[1:]
	for range count {
		if code < codeUbyte {
			w.emptyElements++
		}
		if w.emptyElements > maxEmptyElements {
			return errors.New("has more than " + strconv.Itoa(maxEmptyElements) + " array elements that take no bytes")
		}
		p, err = item.cutAs(code, p)
		if err != nil {
			return err
		}
		w.separate()
		if err := w.value(&item); err != nil {
			return err
		}
	}
	return checkEnd(p)
}

func (w *jsonWriter) mapEntries(m *value) error {
	count, p, err := m.elements()
	if err != nil {
		return err
	}
	if count%2 != 0 {
		return errLeftOver
	}
	// Keys such as 7 and "7" differ in AMQP but not in JSON, where a reader would keep only one of their values.
	names := map[string]bool{}
	var key, v value
	var name []byte
	for range count / 2 {
		p, err = cutEntry(p, &key, &v)
		if err == nil {
			name, err = appendKey(name[:0], &key)
		}
		if err != nil {
			return err
		}
		if names[string(name)] {
			return errors.New("has a map with two keys that give the same name in JSON")
		}
		names[string(name)] = true
		w.separate()
		w.out = append(jsontext.AppendQuoted(w.out, name), ':')
		if err := w.value(&v); err != nil {
			return err
		}
	}
	return checkEnd(p)
}

// appendKey appends the text of a map's key.
func appendKey(dst []byte, key *value) ([]byte, error) {
	if key.isNull() || key.isContainer() {
		return dst, errors.New("has a key that is null, a list, a map or an array")
	}
	return appendText(dst, key)
}

func checkEnd(rest []byte) error {
	if len(rest) > 0 {
		return errLeftOver
	}
	return nil
}

func (w *jsonWriter) scalar(v *value) error {
	switch v.code {
	case codeNull:
		w.out = append(w.out, "null"...)
		return nil
	case codeByte:
		w.out = strconv.AppendInt(w.out, v.signed(), 10)
		return nil
	case codeUbyte:
		w.out = strconv.AppendUint(w.out, v.unsigned(), 10)
		return nil
	case codeBinary:
		w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), v.data), '"')
		return nil
	}
	var buffer [64]byte
	text, err := appendText(buffer[:0], v)
	if err != nil {
		return err
	}
	isString := v.isText() || v.code == codeChar || v.code == codeUUID || v.code == codeDecimal128
	isNotFinite := string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
	if isString || isNotFinite {
		w.out = jsontext.AppendQuoted(w.out, text)
	} else {
		w.out = append(w.out, text...)
	}
	return nil
}
