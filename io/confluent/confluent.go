// Package confluent is the sink that writes streams to Confluent Cloud, or to any other Kafka. docs/confluent.md describes it.
package confluent

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/io/confluent/internal/rows"
)

const (
	producerPrefix     = "cluster.producer."
	registryTLSPrefix  = "confluent-registry.ssl."
	ignoreRulesSetting = "confluent-registry.ignore.rules"
	streamsPrefix      = "streams."
	streamName         = "{stream-name}"

	exceptKey  = "EXCEPT_KEY"
	changeType = "change"
)

// budgets maps each value of task.size to a number of bytes.
var budgets = map[string]int{"S": 4 << 20, "M": 16 << 20, "L": 64 << 20}

// streamSettings are given under "stream." for all streams, and under "streams.NAME." for one.
var streamSettings = []abi.Setting{
	{Name: "type", Default: "append", Choices: []string{"append", changeType}, Doc: "Whether records are rows, or Debezium's change events."},
	{Name: "schema", Doc: "The columns, as in SQL: `id BIGINT NOT NULL, name STRING`. Without it, each record's schema comes from the converter."},
	{Name: "primary.key", Type: abi.TypeList, Doc: "The columns that identify a row. They are the message's key."},
	{Name: "partition.key", Type: abi.TypeList, Doc: "The columns that are the message's key, where there is no primary key."},
	{Name: "time.unit", Choices: rows.TimeUnits, Doc: "The unit of a bare number in a TIME or TIMESTAMP column. `precision` takes it from each column's precision. When unset, a number whose unit is in doubt fails its record."},
	{Name: "decimal.handling.mode", Choices: rows.DecimalModes, Doc: "Debezium's setting of this name, for rows that have no schema. With `precise`, base64 in a DECIMAL column is read at the column's scale, which must be the source's."},
}

// Connector returns the Confluent Cloud sink.
func Connector() connector.Class {
	defaults := slices.Clone(streamSettings)
	for i := range defaults {
		defaults[i].Name = "stream." + defaults[i].Name
	}
	return connector.Class{
		Names: []string{"confluent-cloud", "ferrule.ConfluentCloudSinkConnector", "ConfluentCloudSinkConnector", "ConfluentCloudSink"},
		Doc: "Writes streams, which are topics of the worker's Kafka, to Confluent Cloud. The `stream.` settings hold for all streams; one stream's own go under " +
			"`streams.NAME.`, as does its `topic`. Further producer settings go under `" + producerPrefix + "`, and stores for the registry under `" + registryTLSPrefix + "`.",
		Prefixes: []string{producerPrefix, registryTLSPrefix, streamsPrefix, "stream."},
		NewSink:  newSink,
		Settings: append([]abi.Setting{
			{Name: "cluster.id", Required: true, Doc: "The cluster's id. Nothing is written to a cluster that answers with another."},
			{Name: "cluster.api.endpoint", Doc: "The cluster's REST endpoint. Its host, with port 9092, is the bootstrap address."},
			{Name: "cluster.bootstrap.servers", Doc: "The bootstrap address, where it is another."},
			{Name: "cluster.api.key", Doc: "The API key."},
			{Name: "cluster.api.secret", Type: abi.TypePassword, Doc: "Its secret."},
			{Name: "key.format", Choices: rows.Formats, Doc: "The format of keys. A stream that has a key needs it."},
			{Name: "value.format", Default: string(rows.JSON), Choices: rows.Formats, Doc: "The format of values."},
			{Name: "value.fields-include", Default: "ALL", Choices: []string{"ALL", exceptKey}, Doc: "Whether the key's columns are in the value too."},
			{Name: "value.update.as", Default: "delete-create", Choices: []string{"delete-create", "update"}, Doc: "Whether a Debezium format writes an update as `d` and then `c`, as Flink does, or as one `u`."},
			{Name: "avro.record.name", Doc: "The full name of Avro's root record, in place of Flink's."},
			{Name: "confluent-registry.url", Doc: "The Schema Registry. The two formats whose names end in confluent need it."},
			{Name: "confluent-registry.api-key", Doc: "Its API key."},
			{Name: "confluent-registry.api-secret", Type: abi.TypePassword, Doc: "That key's secret."},
			{Name: ignoreRulesSetting, Type: abi.TypeList, Doc: "The names of the data contract rules that rows may be written without. Any other rule for writing stops the connector."},
			{Name: "topic.template", Default: streamName, Doc: "The topic of a stream that names none. `" + streamName + "` stands for the record's topic, as the transforms left it."},
			{Name: "topic.partitions", Type: abi.TypeInt, Default: "-1", Min: -1, Max: 100_000, Doc: "How many partitions a missing topic is created with; -1 for the cluster's default."},
			{Name: "task.size", Default: "M", Choices: []string{"S", "M", "L"}, Doc: "A task's budget for unacknowledged records: 4, 16 or 64 MiB."},
			{Name: "starting.state", Default: "latest", Doc: "Where a new connector begins: `latest`, `earliest`, or a time such as `2026-01-31T12:00:00Z`."},
			{Name: "starting.state.generation", Doc: "Any text. Changing it discards the connector's offsets, so that it begins at starting.state again."},
		}, defaults...),
	}
}
