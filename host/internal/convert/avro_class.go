package convert

import (
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/schemaregistry"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// AvroClass is the name of the Avro converter.
const AvroClass = "io.confluent.connect.avro.AvroConverter"

const (
	strategyPackage = "io.confluent.kafka.serializers.subject."
	byTopic         = strategyPackage + "TopicNameStrategy"
	byRecord        = strategyPackage + "RecordNameStrategy"
	byBoth          = strategyPackage + "TopicRecordNameStrategy"
	byAssociation   = strategyPackage + "AssociatedNameStrategy"

	idPackage          = "io.confluent.kafka.serializers.schema.id."
	prefixSerializer   = idPackage + "PrefixSchemaIdSerializer"
	headerSerializer   = idPackage + "HeaderSchemaIdSerializer"
	prefixDeserializer = idPackage + "PrefixSchemaIdDeserializer"
	dualDeserializer   = idPackage + "DualSchemaIdDeserializer"

	fallbackSetting     = "subject.name.strategy.fallback.type"
	kafkaClusterSetting = "subject.name.strategy.kafka.cluster.id"
	contextSetting      = "context.name.strategy"
	metadataSetting     = "use.latest.with.metadata"
	noContextStrategy   = "io.confluent.kafka.serializers.context.NullContextNameStrategy"
)

var (
	strategies    = []string{byTopic, byRecord, byBoth, byAssociation}
	fallbacks     = map[string]string{"TOPIC": byTopic, "RECORD": byRecord, "TOPIC_RECORD": byBoth, "NONE": ""}
	serializers   = []string{prefixSerializer, headerSerializer}
	deserializers = []string{dualDeserializer, prefixDeserializer}
)

var avroClass = Class{
	Name: AvroClass,
	Doc:  "Reads and writes Avro whose schemas are in a Schema Registry.",
	Settings: append([]abi.Setting{
		{Name: "auto.register.schemas", Type: abi.TypeBoolean, Default: "true", Doc: "Whether the data's schema is registered. When false, it must be in the subject already."},
		{Name: "use.latest.version", Type: abi.TypeBoolean, Default: "false", Doc: "Reads by the subject's latest schema. With auto.register.schemas=false, it also writes with that, matching fields by name."},
		{Name: "latest.compatibility.strict", Type: abi.TypeBoolean, Default: "true", Doc: "Whether the latest schema must be backward compatible with the data's own, where the data has one."},
		{Name: "use.schema.id", Type: abi.TypeInt, Default: "-1", Min: -1, Max: 1<<31 - 1, Doc: "Writes with the schema that has this id, matching fields by name. Needs auto.register.schemas=false."},
		{Name: "id.compatibility.strict", Type: abi.TypeBoolean, Default: "true", Doc: "Whether the schema of use.schema.id must be backward compatible with the data's own, where the data has one."},
		{Name: "key.subject.name.strategy", Default: byTopic, Choices: strategies, Doc: "A key's subject: TOPIC-key, its record's full name, TOPIC-NAME, or the one that the registry associates with the topic."},
		{Name: "value.subject.name.strategy", Default: byTopic, Choices: strategies, Doc: "A value's subject: TOPIC-value, its record's full name, TOPIC-NAME, or the one that the registry associates with the topic."},
		{Name: fallbackSetting, Default: "TOPIC", Choices: []string{"TOPIC", "RECORD", "TOPIC_RECORD", "NONE"}, Doc: "What AssociatedNameStrategy does for a topic that has no association. NONE fails the record."},
		{Name: kafkaClusterSetting, Doc: "The Kafka cluster whose associations AssociatedNameStrategy takes. When unset, any cluster's."},
		{Name: "key.schema.id.serializer", Default: prefixSerializer, Choices: serializers, Doc: "Whether the schema's id is written before the key, or its GUID in the header __key_schema_id."},
		{Name: "value.schema.id.serializer", Default: prefixSerializer, Choices: serializers, Doc: "Whether the schema's id is written before the value, or its GUID in the header __value_schema_id."},
		{Name: "key.schema.id.deserializer", Default: dualDeserializer, Choices: deserializers, Doc: "Whether the header __key_schema_id names the schema of a key that is read, if the record has that header."},
		{Name: "value.schema.id.deserializer", Default: dualDeserializer, Choices: deserializers, Doc: "Whether the header __value_schema_id names the schema of a value that is read, if the record has that header."},
		{Name: contextSetting, Doc: "Refused, unless it is Confluent's default. To choose a context, end schema.registry.url with /contexts/.NAME."},
		{Name: metadataSetting, Doc: "Refused, because Ferrule cannot choose a schema by its metadata."},
		{Name: "connect.meta.data", Type: abi.TypeBoolean, Default: "true", Doc: "Whether names, versions, docs, parameters and narrow integers are kept in connect.* properties of the Avro schema."},
		{Name: "enhanced.avro.schema.support", Type: abi.TypeBoolean, Default: "false", Doc: "Writes an enum as an enum, not a string, and gives a union's members their full names."},
		{Name: "scrub.invalid.names", Type: abi.TypeBoolean, Default: "false", Doc: "Rewrites a name that Avro does not allow, where it would otherwise fail the record."},
		{Name: "ignore.default.for.nullables", Type: abi.TypeBoolean, Default: "false", Doc: "Writes null in an optional field as null, not as the field's default."},
		{Name: "schemas.cache.config", Type: abi.TypeInt, Default: "1000", Min: 1, Max: 1 << 20, Doc: "How many schemas each task remembers."},
	}, schemaregistry.Settings()...),
	notHeaders: true,
	inert: strings.Fields(`specific.avro.reader specific.avro.key.type specific.avro.value.type schema.reflection
		avro.reflection.allow.null avro.use.logical.type.converters avro.remove.java.properties
		allow.optional.map.keys discard.type.doc.default flatten.singleton.unions generalized.sum.type.support
		http.connect.timeout.ms max.retries retries.wait.ms retries.max.wait.ms schemas.cache.size latest.cache.size
		missing.id.cache.ttl.sec missing.schema.cache.ttl.sec missing.version.cache.ttl.sec missing.cache.size
		schema.format propagate.schema.tags rule.executors rule.actions
		proxy.host proxy.port bearer.auth.cache.expiry.buffer.seconds bearer.auth.scope.claim.name bearer.auth.sub.claim.name`),
	configure: configureAvro,
}

func configureAvro(s abi.Settings, use Use) (func() Converter, settings.Problems) {
	config, problems := schemaregistry.ParseConfig(s)
	config.Avro = avrovalue.Options{
		Enhanced:     s.Bool("enhanced.avro.schema.support"),
		OmitMetadata: !s.Bool("connect.meta.data"),
		ScrubNames:   s.Bool("scrub.invalid.names"),
		KeepNulls:    s.Bool("ignore.default.for.nullables"),
	}
	base := avroConverter{use: use, options: config.Avro, side: "value", cacheSize: int(s.Int("schemas.cache.config"))}
	if use.Part == abi.PartKey {
		base.side = "key"
	}
	base.strategy = s.String(base.side + ".subject.name.strategy")
	base.fallback = fallbacks[s.String(fallbackSetting)]
	base.kafkaClusterID = s.String(kafkaClusterSetting)
	base.idHeader = "__" + base.side + "_schema_id"
	base.readsHeader = s.String(base.side+".schema.id.deserializer") == dualDeserializer
	base.writesHeader = s.String(base.side+".schema.id.serializer") == headerSerializer
	base.readsLatest = s.Bool("use.latest.version")
	base.chooseSource(s, &problems)
	// Ignoring either of these would read or write with another schema than the one that the user means.
	if name := s.String(contextSetting); name != "" && name != noContextStrategy {
		problems.Errorf(contextSetting, "names a Java class, which Ferrule cannot run; remove it, and end schema.registry.url with /contexts/.NAME")
	}
	if s.String(metadataSetting) != "" {
		problems.Errorf(metadataSetting, "is not supported; remove it, and choose the schema with use.latest.version or use.schema.id")
	}
	if problems.Err() != nil || len(config.URLs) == 0 {
		return nil, problems
	}
	registry, err := schemaregistry.New(config)
	if err != nil {
		return nil, settings.FromError(err)
	}
	base.registry = registry
	return func() Converter {
		c := base
		c.derived = map[*abi.Schema]derivation{}
		c.targets = map[destination]target{}
		c.writers = map[writerKey]writerSchema{}
		return &c
	}, problems
}

// chooseSource follows Confluent's order: registering, then an id, then the latest version.
func (c *avroConverter) chooseSource(s abi.Settings, problems *settings.Problems) {
	c.id = int(s.Int("use.schema.id"))
	latest := s.Bool("use.latest.version")
	switch {
	case s.Bool("auto.register.schemas"):
		c.source = fromRegistering
		if c.id >= 0 {
			problems.Warnf("use.schema.id", "has no effect until auto.register.schemas is false")
		}
		if latest {
			problems.Warnf("use.latest.version", "applies only to reading until auto.register.schemas is false")
		}
	case c.id >= 0:
		c.source, c.strict = fromID, s.Bool("id.compatibility.strict")
		if latest {
			problems.Warnf("use.latest.version", "applies only to reading while use.schema.id is set")
		}
	case latest:
		c.source, c.strict = fromLatest, s.Bool("latest.compatibility.strict")
	default:
		c.source = fromLookUp
	}
}
