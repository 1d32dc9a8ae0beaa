package confluent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/io/confluent/internal/rows"
)

// maxSchemas is how many of the converter's schemas one stream keeps encoders for.
const maxSchemas = 256

// formats holds the settings that decide how keys and values are encoded.
type formats struct {
	key, value              rows.Format
	exceptKey, singleUpdate bool
	options                 rows.Options
}

// A stream is one input topic's declaration.
type stream struct {
	topic    string // empty to use topic.template
	change   bool
	key      []string
	primary  bool
	input    rows.Input
	columns  map[string]bool // the names of the declared columns
	declared *encoders       // nil when the schema comes with each record
	derived  *lru.Cache[*abi.Schema, *encoders]
}

// encoders write the rows of one schema. key is nil when the stream has no key.
type encoders struct{ key, value *rows.Encoder }

func (s *sink) parseStreams(c connector.Config, problems *settings.Problems) {
	own := append(settings.Names("", streamSettings), "topic")
	sections := map[string]map[string]string{}
	for _, name := range c.Topics {
		sections[name] = map[string]string{}
	}
	for _, full := range slices.Sorted(maps.Keys(c.Prefixed)) {
		if name, ok := strings.CutPrefix(full, "stream."); ok && !slices.Contains(own[:len(streamSettings)], name) {
			problems.Unknown(full, settings.Names("stream.", streamSettings))
		}
		rest, ok := strings.CutPrefix(full, streamsPrefix)
		if !ok {
			continue
		}
		// A stream's name may hold dots, so the setting is recognized by its suffix.
		i := slices.IndexFunc(own, func(name string) bool { return strings.HasSuffix(rest, "."+name) })
		if i < 0 {
			problems.Warnf(full, "unknown setting, ignored; a stream has %s", strings.Join(own, ", "))
			continue
		}
		name := strings.TrimSuffix(rest, "."+own[i])
		if !c.Reads(name) {
			problems.Errorf(full, "the connector does not read the stream %q; add it to topics%s", name, settings.Suggest(name, c.Topics))
			continue
		}
		if sections[name] == nil {
			sections[name] = map[string]string{}
		}
		sections[name][own[i]] = c.Prefixed[full]
	}

	s.streams = map[string]*stream{}
	kinds := map[bool]string{} // names a change stream under true, and an append stream under false
	defaults := settings.Section(c.Prefixed, "stream.")
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		s.streams[name] = s.parseStream(name, sections[name], defaults, problems)
		kinds[s.streams[name].change] = "the stream " + name
		if s.home && s.reads(s.topicOf(s.streams[name], name)) && !s.routed {
			problems.Errorf(streamsPrefix+name+".topic", "the connector would read its own output; name another topic")
		}
	}
	if len(c.Topics) == 0 {
		s.others = s.parseStream("", nil, defaults, problems)
		kinds[s.others.change] = "stream.type"
	}
	s.target.compact = kinds[true] != "" && !s.formats.value.IsChangelog()
	if len(kinds) > 1 {
		problems.Errorf("stream.type", "%s is a change stream and %s is not; give each type a connection of its own", kinds[true], kinds[false])
	}
	if err := kafka.CheckTopic(strings.ReplaceAll(s.template, streamName, "s")); err != nil {
		problems.Errorf("topic.template", "%v, besides %s", err, streamName)
	}
}

func (s *sink) parseStream(name string, own, defaults map[string]string, problems *settings.Problems) *stream {
	raw := maps.Clone(defaults)
	maps.Copy(raw, own)
	setting := func(short string) string {
		if _, ok := own[short]; ok {
			return streamsPrefix + name + "." + short
		}
		return "stream." + short
	}
	given, found := settings.Parse(streamSettings, raw)
	for _, p := range found {
		problems.Errorf(setting(p.Setting), "%s", p.Message)
	}
	st := &stream{topic: strings.TrimSpace(own["topic"]), change: given.String("type") == changeType, key: given.List("primary.key")}
	st.input = rows.Input{TimeUnit: given.String("time.unit"), DecimalMode: given.String("decimal.handling.mode"), FromDebezium: st.change}
	keySetting := setting("primary.key")
	which := "the stream " + cmp.Or(name, "that topics.regex matches")
	st.primary = len(st.key) > 0
	if !st.primary {
		st.key = given.List("partition.key")
		keySetting = setting("partition.key")
	}
	st.derived, _ = lru.New[*abi.Schema, *encoders](maxSchemas) // Only a size under 1 is an error.

	if err := kafka.CheckTopic(st.topic); err != nil && st.topic != "" {
		problems.Errorf(setting("topic"), "%v", err)
	}
	switch keyed := len(st.key) > 0; {
	case keyed && s.formats.key == "":
		problems.Errorf("key.format", "is required, since %s has a key", which)
		return st
	case !keyed && s.formats.exceptKey:
		problems.Errorf("value.fields-include", "is EXCEPT_KEY, but %s has no primary or partition key; give it one, or use ALL", which)
	case st.change && !st.primary && !s.formats.value.IsChangelog():
		problems.Errorf("value.format", "%s is written as upserts and tombstones, which need a primary key, and %s has none; give it one, or use a Debezium format", s.formats.value, which)
	}
	schema := given.String("schema")
	if schema == "" {
		return st
	}
	columns, err := rows.ParseColumns(schema)
	if err != nil {
		problems.Errorf(setting("schema"), "%v", err)
		return st
	}
	if _, err := rows.Key(columns, st.key, st.primary); err != nil {
		problems.Errorf(keySetting, "%v", err)
		return st
	}
	st.columns = map[string]bool{}
	for _, column := range columns {
		st.columns[column.Name] = true
	}
	st.declared, err = s.formats.newEncoders(st, columns)
	if err != nil {
		problems.Errorf(setting("schema"), "%v", err)
	}
	return st
}

// checkColumns returns an error for a row that has fields, of which none is a declared column.
// It would be written as a row of nulls.
func (st *stream) checkColumns(row abi.Data) error {
	if st.columns == nil {
		return nil
	}
	for name := range row.Entries() {
		if st.columns[string(name.Bytes())] {
			return nil
		}
	}
	if row.Len() == 0 {
		return nil
	}
	return errors.New("none of the row's fields is a column of the stream; check the stream's schema and type, and read an envelope of schema and payload with JsonConverter")
}

// newEncoders returns the encoders for a stream's columns. Nil columns mean rows without a schema, which only JSON can
// write.
func (f *formats) newEncoders(st *stream, columns []rows.Column) (*encoders, error) {
	e := &encoders{}
	options := f.options
	options.Input = st.input
	keyColumns, valueColumns := columns, columns
	var err error
	if columns != nil && len(st.key) > 0 {
		keyColumns, err = rows.Key(columns, st.key, st.primary)
		if err != nil {
			return nil, err
		}
		if f.exceptKey {
			valueColumns = rows.Without(columns, st.key)
		} else {
			// A primary key's columns are NOT NULL in the value too, which changes their Avro encoding.
			valueColumns = slices.Clone(columns)
			for i, c := range columns {
				if at := slices.Index(st.key, c.Name); at >= 0 {
					valueColumns[i] = keyColumns[at]
				}
			}
		}
	}
	if len(st.key) > 0 {
		e.key, err = rows.NewEncoder(f.key, keyColumns, options)
		if err != nil {
			return nil, fmt.Errorf("key.format: %w", err)
		}
	}
	e.value, err = rows.NewEncoder(f.value, valueColumns, options)
	if err != nil {
		return nil, fmt.Errorf("value.format: %w", err)
	}
	return e, nil
}

// encodersFor returns the encoders for the stream's declared schema, or else for the row's schema, which may be nil.
func (f *formats) encodersFor(st *stream, schema *abi.Schema) (e *encoders, err error) {
	if st.declared != nil {
		return st.declared, nil
	}
	if e, ok := st.derived.Get(schema); ok {
		return e, nil
	}
	var columns []rows.Column
	if schema != nil {
		columns, err = rows.ColumnsOf(schema)
	} else if f.value.Plain() != rows.JSON || len(st.key) > 0 && f.key != rows.JSON {
		err = errors.New("it has no schema, which Avro needs; declare the stream's schema, or read it with AvroConverter, or JsonConverter with schemas")
	}
	if err == nil {
		e, err = f.newEncoders(st, columns)
	}
	if err == nil {
		st.derived.Add(schema, e)
	}
	return e, err
}

func (s *sink) topicOf(st *stream, recordTopic string) string {
	if st.topic != "" {
		return st.topic
	}
	return strings.ReplaceAll(s.template, streamName, recordTopic)
}
