package main

import (
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const timestampField = "@timestamp"

var errNoTimestamp = errors.New("neither the value nor the record has a timestamp, which a data stream needs; name a field in " + streamTimestampSetting)

// documentOf returns the value that the host writes as the record's document.
func (e *encoder) documentOf(r *abi.Record, t *target) (abi.Value, error) {
	document := r.Value.Value
	if r.Value.Schema != nil && !t.ignoresSchema {
		document = e.maps.rewrite(r.Value)
	}
	// The host would send a string or bytes as it is, and the lines in it would be taken for further actions.
	if !document.Kind().IsObject() {
		return nil, errors.New("the value is of the type " + document.Kind().String() + ", and a document must be an object; " +
			"use a value.converter that reads fields, such as JsonConverter, or the transform HoistField$Value")
	}
	if e.targets.areStreams {
		return e.withTimestamp(document, r.Timestamp)
	}
	return document, nil
}

func (e *encoder) withTimestamp(document abi.Value, ofRecord int64) (abi.Value, error) {
	for _, name := range e.timestampFields {
		if timestamp := document.Field(name); !timestamp.IsNull() {
			guest.Put(&document, timestampField, slices.Clone(timestamp))
			return document, nil
		}
	}
	if !document.Field(timestampField).IsNull() {
		return document, nil
	}
	if ofRecord == abi.None {
		return nil, errNoTimestamp
	}
	guest.Put(&document, timestampField, abi.Int(abi.KindInt64, ofRecord))
	return document, nil
}
