package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var (
	errTombstone = errors.New("the value is null; to skip such records set " + tombstonesSetting + "=ignore, or to send them as deletions set it to delete")
	errNoTarget  = errors.New("the value is null, and the variables are empty or missing, so the deletion might be taken for one of the whole collection")
)

type sink struct {
	method          string
	tombstoneMethod string
	tombstones      string
	sendsValue      bool
	decimalsAsBytes bool
	// batchesLines says that a batch has one record on each line.
	batchesLines bool
	variables    []variable
	forwarder    forwarder
}

func newSink(settings abi.Settings) (guest.Sink, error) {
	batch := batchOf(settings)
	s := &sink{
		method:          strings.ToUpper(settings.String(methodSetting)),
		tombstoneMethod: strings.ToUpper(settings.String(tombstoneMethodSetting)),
		tombstones:      settings.String(tombstonesSetting),
		sendsValue:      settings.Bool(sendValueSetting),
		decimalsAsBytes: settings.String(decimalSetting) == "BASE64",
		batchesLines:    batch.Prefix == "" && batch.Separator == "\n",
	}
	var variablesErr, forwarderErr error
	s.variables, variablesErr = parseVariables(settings)
	s.forwarder, forwarderErr = newForwarder(settings)

	result := guest.Sink{Encode: s.encode, Reads: s.reads(), Batch: batch}
	if s.tombstones == tombstonesDelete {
		result.Judge = s.judge
	}
	return result, errors.Join(s.checkDeletions(settings), checkMethod(methodSetting, s.method), checkMethod(tombstoneMethodSetting, s.tombstoneMethod), variablesErr, forwarderErr)
}

// checkDeletions refuses a config in which each tombstone would make the same request.
func (s *sink) checkDeletions(settings abi.Settings) error {
	if s.tombstones != tombstonesDelete || len(settings.Variables()) > 0 || s.forwarder.isOn() {
		return nil
	}
	return &abi.SettingError{Setting: tombstonesSetting, Message: "is delete, but nothing in a request says what to delete; add a variable to the URL, as in /orders/${key}"}
}

func batchOf(settings abi.Settings) abi.Batch {
	if !settings.Bool(batchingSetting) {
		return abi.Batch{}
	}
	orLineBreak := func(setting string) string {
		if settings.Has(setting) {
			return settings.String(setting)
		}
		return "\n"
	}
	return abi.Batch{
		MaxRecords: int(settings.Int(batchSizeSetting)),
		MaxBytes:   int(settings.Int(batchBytesSetting)),
		Prefix:     settings.String(prefixSetting),
		Separator:  orLineBreak(separatorSetting),
		Suffix:     orLineBreak(suffixSetting),
	}
}

// checkMethod refuses at configuration what the host would refuse for each record.
func checkMethod(setting, method string) error {
	const maxLength = 32
	isWord := method != "" && len(method) <= maxLength && method[0] != '-' && strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == ""
	if !isWord || method == "TRACE" || method == "CONNECT" {
		return &abi.SettingError{Setting: setting, Message: "must be a method such as POST, PUT or PATCH, and neither TRACE nor CONNECT"}
	}
	return nil
}

// reads returns the parts that the sink uses. The host does not convert the others, so a key that it cannot read does no harm.
func (s *sink) reads() abi.Parts {
	parts := abi.PartValue
	if s.forwarder.isOn() {
		parts |= abi.PartHeaders
	}
	for _, v := range s.variables {
		parts |= v.part
	}
	return parts
}

func (s *sink) encode(r *abi.Record) (request abi.Request, err error) {
	request.Method = s.method
	switch {
	case r.Value.IsNull() && s.tombstones == tombstonesFail:
		return request, errTombstone
	case r.Value.IsNull() && s.tombstones == tombstonesIgnore:
		return request, guest.ErrDrop
	case r.Value.IsNull():
		request.Method = s.tombstoneMethod
	case s.sendsValue:
		body, err := s.bodyOf(r.Value)
		if err != nil {
			return request, err
		}
		request.Body = []abi.Value{body}
	}

	for _, v := range s.variables {
		value, err := v.valueIn(r)
		if err != nil {
			return request, err
		}
		request.Variables = append(request.Variables, value)
	}
	hasText := func(v abi.Value) bool { return len(v.Bytes()) > 0 }
	if r.Value.IsNull() && len(s.variables) > 0 && !slices.ContainsFunc(request.Variables, hasText) {
		return request, errNoTarget
	}
	request.Headers, err = s.forwarder.headersOf(r)
	// The host would call the body application/json, which several lines of JSON are not.
	if s.batchesLines && request.Body != nil && !isText(request.Body[0]) && !hasContentType(request.Headers) {
		request.Headers = append(request.Headers, abi.Pair{Name: contentType, Value: "application/x-ndjson"})
	}
	return request, err
}

func (s *sink) bodyOf(value abi.Data) (abi.Value, error) {
	if !s.decimalsAsBytes || value.Schema == nil {
		return value.Value, nil
	}
	return withDecimalsAsBytes(value)
}

// judge counts a tombstone as done if the server does not have what it deletes. That is what a repeat finds.
func (s *sink) judge(response *abi.Response, judgements []abi.Judgement) {
	// If records and tombstones share a method, only DELETE shows that the request was a deletion.
	isDeletion := response.Method == s.tombstoneMethod && (s.tombstoneMethod != s.method || s.method == "DELETE")
	if isDeletion && (response.Status == 404 || response.Status == 410) {
		for i := range judgements {
			judgements[i].Outcome = abi.Done
		}
	}
}
