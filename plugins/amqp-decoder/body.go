package main

import (
	"bytes"
	"encoding/base64"
	"errors"

	"github.com/ferrule-connect/ferrule/plugins/internal/jsontext"
)

// appendBody appends the text for a body that is not null.
func appendBody(dst []byte, m *message, mode string) ([]byte, error) {
	start := len(dst)
	body := &m.body
	switch {
	case m.has(sectionSequence):
		return dst, unsupported("a sequence")
	case mode == modeBase64 && m.has(sectionData):
		return base64.StdEncoding.AppendEncode(dst, body.data), nil
	case mode == modeJSON && body.code == codeBinary:
		dst = append(dst, body.data...)
	case mode == modeBase64JSON && (body.code == codeBinary || body.code == codeString):
		var err error
		dst, err = base64.RawStdEncoding.AppendDecode(dst, bytes.TrimRight(body.data, "=\r\n"))
		if err != nil {
			return dst, wrongMode("is not Base64", mode)
		}
	default:
		return appendText(dst, body)
	}
	if err := jsontext.Check(dst[start:]); err != nil {
		return dst, wrongMode(err.Error(), mode)
	}
	return dst, nil
}

func wrongMode(problem, mode string) error {
	return errors.New(problem + "; check " + modeSetting + ", which is " + mode)
}
