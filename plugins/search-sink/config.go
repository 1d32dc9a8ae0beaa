package main

import (
	"errors"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// unlimitedBulkBytes stays below the 100 MB that a server takes by default.
const unlimitedBulkBytes = 64 << 20

// problems collects what is wrong with a config.
type problems []error

func (p *problems) add(setting, message string) {
	*p = append(*p, &abi.SettingError{Setting: setting, Message: message})
}

func newSink(settings abi.Settings) (guest.Sink, error) {
	var found problems
	// A record that the host tolerates reaches the DLQ. One that the plugin skips does not.
	maySkip := !settings.Surroundings().ToleratesErrors
	e := &encoder{
		targets:         newTargets(settings, &found),
		upserts:         settings.String(writeMethodSetting) == upsert,
		tombstones:      settings.String(tombstonesSetting),
		versionHeader:   settings.String(versionHeaderSetting),
		dropsInvalid:    settings.Bool(dropInvalidSetting) && maySkip,
		timestampFields: settings.List(streamTimestampSetting),
		maps:            newMapWriter(settings.Bool(compactMapsSetting)),
		request:         bulkRequest(settings),
	}
	e.check(&found)
	for _, setting := range []string{principalSetting, keytabSetting} {
		if settings.String(setting) != "" {
			found.add(setting, "asks for Kerberos, which Ferrule lacks; log in with connection.username, an API key or a client certificate")
		}
	}

	j := &judge{malformed: fail, hasVersionHeader: e.versionHeader != ""}
	if maySkip {
		j.malformed = settings.String(malformedSetting)
	}
	batch := abi.Batch{MaxRecords: int(settings.Int(batchSizeSetting)), MaxBytes: int(settings.Int(bulkBytesSetting)), Separator: "\n", Suffix: "\n"}
	if batch.MaxBytes <= 0 {
		batch.MaxBytes = unlimitedBulkBytes
	}
	return guest.Sink{Encode: e.encode, Batch: batch, Judge: j.judge, ReadsJSON: true}, errors.Join(found...)
}

// bulkRequest returns what every record's request has in common.
func bulkRequest(settings abi.Settings) abi.Request {
	request := abi.Request{
		Path:    []string{"_bulk"},
		Query:   []abi.Pair{{Name: "filter_path", Value: "items.*.status,items.*.error"}},
		Headers: []abi.Pair{{Name: "Content-Type", Value: "application/x-ndjson"}},
	}
	// Without this, a missing alias would be created as an index, which then keeps the alias from being created.
	if strings.HasPrefix(settings.String(resourceUsageSetting), "ALIAS_") {
		request.Query = append(request.Query, abi.Pair{Name: "require_alias", Value: "true"})
	}
	return request
}

// check refuses the settings that contradict each other.
func (e *encoder) check(found *problems) {
	isStream := e.targets.areStreams
	if e.upserts && e.versionHeader != "" {
		found.add(versionHeaderSetting, "cannot be used with UPSERT, because an update takes no version; set "+writeMethodSetting+"=INSERT")
	}
	if isStream && e.versionHeader != "" {
		found.add(versionHeaderSetting, "cannot be used with a data stream, whose documents have no versions; remove it")
	}
	if isStream && e.upserts {
		found.add(writeMethodSetting, "must be INSERT for a data stream, which only takes new documents")
	}
	if isStream && e.tombstones == remove {
		found.add(tombstonesSetting, "must be FAIL or IGNORE for a data stream, which only takes new documents")
	}
	if !isStream && len(e.timestampFields) > 0 {
		found.add(streamTimestampSetting, "is only for data streams; set "+streamTypeSetting+" and "+streamDatasetSetting+", or remove it")
	}
}
