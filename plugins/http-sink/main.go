// Command http-sink is the connector that sends each record, or each batch of records, to an HTTP API.
// It takes the configs of Aiven's HTTP sink. docs/http-sink.md describes it.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const (
	methodSetting          = "http.method"
	sendValueSetting       = "http.send.value"
	forwardSetting         = "http.headers.forward"
	cloudEventsSetting     = "http.headers.cloudevents"
	tombstonesSetting      = "behavior.on.null.values"
	tombstoneMethodSetting = "http.tombstone.method"
	batchingSetting        = "batching.enabled"
	batchSizeSetting       = "batch.max.size"
	batchBytesSetting      = "batch.max.bytes"
	prefixSetting          = "batch.prefix"
	separatorSetting       = "batch.separator"
	suffixSetting          = "batch.suffix"
	decimalSetting         = "decimal.format"

	// bodySetting is the host's. It is the body of a request to which the plugin gives none.
	bodySetting = "http.request.body"

	tombstonesFail   = "fail"
	tombstonesIgnore = "ignore"
	tombstonesDelete = "delete"

	retriesDoc = "Has no effect. Ferrule retries a temporary failure, with growing waits, until it is over."
)

var provider = guest.Provider{
	Role:           abi.Sink,
	Types:          []string{"io.aiven.kafka.connect.http.HttpSinkConnector", "HttpSinkConnector", "HttpSink"},
	Doc:            "Sends each record's value, or a batch of them, to an HTTP API.",
	FillsVariables: true,
	Settings: []abi.Setting{
		{Name: methodSetting, Default: "POST", Doc: "The method of a record's request."},
		{
			Name: sendValueSetting, Type: abi.TypeBoolean, Default: "true",
			Doc: "Whether the value is the request's body. Without it, the body is `" + bodySetting + "`, or there is none.",
		},
		{
			Name: forwardSetting, Type: abi.TypeList,
			Doc: "The record's headers that become headers of the request. A name that ends in `*` matches all that start with the rest of it.",
		},
		{
			Name: cloudEventsSetting, Type: abi.TypeBoolean, Default: "false",
			Doc: "Whether to pass on CloudEvents: each header `ce_NAME` becomes `ce-NAME`, and `content-type` is forwarded.",
		},
		{
			Name: tombstonesSetting, Default: tombstonesFail, Choices: []string{tombstonesFail, tombstonesIgnore, tombstonesDelete},
			Doc: "Whether a record with a null value is an error (fail), is skipped (ignore), or is sent without its value (delete).",
		},
		{Name: tombstoneMethodSetting, Default: "DELETE", Doc: "The method of a tombstone's request."},
		{Name: batchingSetting, Type: abi.TypeBoolean, Default: "false", Doc: "Whether one request may carry several records."},
		{Name: batchSizeSetting, Type: abi.TypeInt, Default: "500", Min: 1, Max: 1_000_000, Doc: "The most records in a batch."},
		{Name: batchBytesSetting, Type: abi.TypeInt, Default: "4194304", Min: 1, Max: 1 << 30, Doc: "The size that a batch keeps to, unless one record is larger."},
		{Name: prefixSetting, KeepsSpace: true, Doc: "The text before a batch's first record."},
		{Name: separatorSetting, KeepsSpace: true, Doc: "The text between a batch's records; a line break when not given."},
		{Name: suffixSetting, KeepsSpace: true, Doc: "The text after a batch's last record; a line break when not given."},
		{
			Name: decimalSetting, Default: "BASE64", Choices: []string{"BASE64", "NUMERIC"},
			Doc: "How a decimal is written in a value that has a schema. Without a schema it is always a number.",
		},
		{Name: "max.retries", Type: abi.TypeInt, Doc: retriesDoc},
		{Name: "retry.backoff.ms", Type: abi.TypeInt, Doc: retriesDoc},
		{Name: "kafka.retry.backoff.ms", Doc: retriesDoc},
	},
	New: func(s abi.Settings) (guest.Stage, error) {
		sink, err := newSink(s)
		return sink.Stage(), err
	},
}

func init() { guest.Register("http-sink", "1.0.0", provider) }

// A reactor module never runs main.
func main() {}
