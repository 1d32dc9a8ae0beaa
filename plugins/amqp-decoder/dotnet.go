package main

import (
	"bytes"
	"errors"
)

// The older .NET client of Azure Service Bus sends a string as an element of .NET's binary XML. That is this opening
// tag, then a text record, and then an end tag unless the record's type includes one.
var dotNetStringTag = []byte("@\x06string\x083http://schemas.microsoft.com/2003/10/Serialization/")

const (
	// The types of the UTF-8 text records run from this one, in pairs. Their lengths take 1, 2 and 4 bytes.
	// The second of each pair includes the end tag.
	dotNetFirstText = 0x98
	dotNetLastText  = 0x9d
	dotNetEndTag    = 0x01
)

var errDotNetString = errors.New("is a string in the wrapper of .NET's DataContractSerializer, in a form that cannot be read; " +
	"have the sender send a stream of UTF-8, or set " + modeSetting + "=" + modeBytes)

// unwrapDotNetString returns the text inside the wrapper, or the body itself if it has none.
func unwrapDotNetString(body []byte) ([]byte, error) {
	record, wrapped := bytes.CutPrefix(body, dotNetStringTag)
	if !wrapped {
		return body, nil
	}
	if len(record) == 0 || record[0] < dotNetFirstText || record[0] > dotNetLastText {
		return nil, errDotNetString
	}
	kind, rest := record[0]-dotNetFirstText, record[1:]
	lengthSize := 1 << (kind / 2)
	if kind%2 == 0 {
		rest = bytes.TrimSuffix(rest, []byte{dotNetEndTag})
	}
	if len(rest) < lengthSize {
		return nil, errDotNetString
	}
	var length uint64
	for i, b := range rest[:lengthSize] {
		length |= uint64(b) << (8 * i)
	}
	text := rest[lengthSize:]
	if length != uint64(len(text)) {
		return nil, errDotNetString
	}
	return text, nil
}
