package main

import (
	"errors"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// The operations of the bulk API.
const (
	opIndex  = "index"
	opCreate = "create"
	opUpdate = "update"
	opDelete = "delete"
)

const (
	maxIDBytes = 512
	// updateRetries is how often the server repeats an update that another writer has overtaken.
	updateRetries = 5
	noVersion     = -1
)

var (
	errTombstone = errors.New("the value is null; to skip such records set " + tombstonesSetting + "=IGNORE, or to delete their documents set it to DELETE")
	errNoKey     = errors.New("the key is null or empty, and is to be the document's id; to make ids of offsets, set " + ignoreKeySetting + "=true")
	errLongKey   = errors.New("the key has more than the 512 bytes that a document's id may have; shorten it with a transform, or set " + ignoreKeySetting + "=true")
)

// The server reads a bulk line by line. The host writes all of a record's text as JSON, so only these parts can end a line.
var (
	lineBreak   = abi.String("\n")
	updateStart = abi.String("\n" + `{"doc_as_upsert":true,"doc":`)
	updateEnd   = abi.String("}")
)

// An encoder makes a record's lines of a bulk.
type encoder struct {
	targets         *targets
	upserts         bool
	tombstones      string
	versionHeader   string
	dropsInvalid    bool
	timestampFields []string
	maps            *mapWriter

	// These are used again for each record, because garbage is costly in a guest.
	request abi.Request
	action  abi.Builder
}

func (e *encoder) encode(r *abi.Record) (abi.Request, error) {
	t, err := e.targets.of(r.Topic)
	if err != nil {
		return abi.Request{}, err
	}
	err = e.fillRequest(r, t)
	if err != nil && e.dropsInvalid && !errors.Is(err, guest.ErrDrop) {
		guest.Log(guest.Warn, "skipped the record "+guest.Origin().ID()+", because "+dropInvalidSetting+" is true: "+err.Error())
		guest.CountNotice()
		err = guest.ErrDrop
	}
	return e.request, err
}

func (e *encoder) fillRequest(r *abi.Record, t *target) error {
	op, err := e.operationFor(r, t)
	if err != nil {
		return err
	}
	origin := guest.Origin()
	id, err := idOf(r, t, origin)
	if err != nil {
		return err
	}
	version, err := e.versionOf(r, t, origin)
	if err != nil {
		return err
	}
	e.request.Key = append(e.request.Key[:0], t.index...)
	e.request.Key = append(e.request.Key, id...)
	e.request.Body = append(e.request.Body[:0], e.actionOf(op, t.index, id, version))
	if op == opDelete {
		return nil
	}

	document, err := e.documentOf(r, t)
	if op == opUpdate {
		e.request.Body = append(e.request.Body, updateStart, document, updateEnd)
	} else {
		e.request.Body = append(e.request.Body, lineBreak, document)
	}
	return err
}

func (e *encoder) operationFor(r *abi.Record, t *target) (string, error) {
	switch {
	case r.Value.IsNull():
		return opDelete, e.checkTombstone(r, t)
	case e.upserts:
		return opUpdate, nil
	case e.targets.areStreams:
		return opCreate, nil
	default:
		return opIndex, nil
	}
}

// checkTombstone returns nil if the tombstone deletes a document.
func (e *encoder) checkTombstone(r *abi.Record, t *target) error {
	switch {
	case e.tombstones == fail:
		return errTombstone
	case e.tombstones == ignore:
		return guest.ErrDrop
	case t.ignoresKey || r.Key.IsNull():
		// No document can have this record's id.
		guest.CountNotice()
		return guest.ErrDrop
	default:
		return nil
	}
}

func idOf(r *abi.Record, t *target, origin abi.Origin) ([]byte, error) {
	switch kind := r.Key.Kind(); {
	case t.ignoresKey:
		return []byte(origin.ID()), nil
	case kind.IsInt():
		return strconv.AppendInt(guest.Scratch(0), r.Key.Int(), 10), nil
	case kind != abi.KindString && kind != abi.KindNull:
		return nil, errors.New("the key is of the type " + kind.String() + ", and a document's id must be a string or an integer; " +
			"use key.converter=StringConverter or the transform ExtractField$Key, or set " + ignoreKeySetting + "=true")
	case len(r.Key.Bytes()) == 0:
		return nil, errNoKey
	case len(r.Key.Bytes()) > maxIDBytes:
		return nil, errLongKey
	default:
		return r.Key.Bytes(), nil
	}
}

// versionOf returns the version that keeps a repeat of the record from undoing a later write, or noVersion.
func (e *encoder) versionOf(r *abi.Record, t *target, origin abi.Origin) (int64, error) {
	switch {
	case t.ignoresKey || e.targets.areStreams:
		return noVersion, nil // A document is written only once.
	case e.upserts:
		// An update takes no version, and counts the document's own up. A deletion at a lower offset would lose to that.
		return noVersion, nil
	case e.versionHeader != "":
		return versionInHeader(r, e.versionHeader)
	case origin.Incarnation != "":
		return noVersion, nil // The topic has been created again, so its offsets would lose to those of the deleted one.
	default:
		return origin.Offset, nil
	}
}

func versionInHeader(r *abi.Record, name string) (int64, error) {
	var value abi.Value
	for _, h := range slices.Backward(r.Headers) {
		if h.Name == name {
			value = h.Value
			break
		}
	}
	version := int64(noVersion)
	switch kind := value.Kind(); {
	case kind.IsInt():
		version = value.Int()
	case kind == abi.KindString || kind == abi.KindBytes:
		if n, err := strconv.ParseInt(value.Text(), 10, 64); err == nil {
			version = n
		}
	}
	if version < 0 {
		return noVersion, errors.New("the header " + name + " is missing, or is not a whole number from 0 up; check " + versionHeaderSetting)
	}
	return version, nil
}

// actionOf returns the line that says what to do with a document.
func (e *encoder) actionOf(op string, index abi.Value, id []byte, version int64) abi.Value {
	e.action = e.action[:0]
	b := &e.action
	line := b.Open(abi.KindMap)
	b.String(op)
	details := b.Open(abi.KindMap)
	b.Field("_index", index)
	b.String("_id")
	b.Bytes(abi.KindString, id)
	if version != noVersion {
		b.String("version")
		b.Int(abi.KindInt64, version)
		// An equal version wins. The results that transforms make of one record share their version, and the last must count.
		b.String("version_type")
		b.String("external_gte")
	}
	if op == opUpdate {
		b.String("retry_on_conflict")
		b.Int(abi.KindInt32, updateRetries)
	}
	b.Close(details)
	b.Close(line)
	return abi.Value(*b)
}
