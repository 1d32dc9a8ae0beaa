package main

import (
	"bytes"
	"encoding/base64"
	"errors"

	"github.com/ferrule-connect/ferrule/plugins/internal/jsontext"
)

var byteOrderMark = []byte("\ufeff")

// appendBody appends the record's value for a body that is not null.
func appendBody(dst []byte, m *message, mode string) ([]byte, error) {
	body := &m.body
	hasBytes := body.code == codeBinary || body.code == codeString
	switch {
	case m.has(sectionSequence) && mode == modeBase64:
		return dst, unsupported("a sequence")
	case m.has(sectionSequence):
		return appendSequences(dst, m.sequences)
	case mode == modeBase64 && m.has(sectionData):
		return base64.StdEncoding.AppendEncode(dst, body.data), nil
	case mode == modeBase64 || !hasBytes:
		return appendValue(dst, body, mode)
	case mode == modeBytes:
		return append(dst, body.data...), nil
	case mode == modeJSON && body.code == codeString:
		return appendText(dst, &value{code: codeString, data: bytes.TrimPrefix(body.data, byteOrderMark)})
	default:
		return appendDocument(dst, body.data, mode)
	}
}

// appendDocument appends the one JSON document that a body holds.
func appendDocument(dst, body []byte, mode string) ([]byte, error) {
	body, err := unwrapDotNetString(body)
	if err != nil {
		return dst, err
	}
	start := len(dst)
	body = bytes.TrimPrefix(body, byteOrderMark)
	if mode == modeJSON {
		dst = append(dst, body...)
	} else {
		dst, err = base64.RawStdEncoding.AppendDecode(dst, bytes.TrimRight(body, "=\r\n"))
		if err != nil {
			return dst, wrongMode("is not Base64", mode)
		}
		if bytes.HasPrefix(dst[start:], byteOrderMark) {
			dst = append(dst[:start], dst[start+len(byteOrderMark):]...)
		}
	}
	if err := jsontext.Check(dst[start:]); err != nil {
		return dst, wrongMode(err.Error(), mode)
	}
	return dst, nil
}

// appendValue appends the text for v, which is not null. That of a container is JSON, in the modes that allow it.
func appendValue(dst []byte, v *value, mode string) ([]byte, error) {
	if v.isContainer() && mode != modeBase64 {
		return appendJSON(dst, v)
	}
	return appendText(dst, v)
}

func wrongMode(problem, mode string) error {
	return errors.New(problem + "; check " + modeSetting + ", which is " + mode)
}
