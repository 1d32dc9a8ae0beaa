package resources

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const connectorName = "confluent-cloud"

// A Connection is a connection's flat config, with the values of its secrets filled in.
type Connection struct {
	*configfile.File
	// Inactive is the warning for a connection that must not be started. It is nil for an active connection.
	Inactive *Problem
}

// Connections returns each connection for which [Set.Connection] has a config.
func (s *Set) Connections() (all []Connection) {
	for _, name := range s.connections.names {
		if c, ok := s.Connection(name); ok {
			all = append(all, c)
		}
	}
	return all
}

// Connection builds the config of one of [Set.ConnectionNames]. If the document has errors, it still returns as much as
// it can, for the worker to check. So the caller must call [Set.TakeProblems] before it runs anything.
func (s *Set) Connection(name string) (_ Connection, ok bool) {
	d := s.connections.byName[name]
	spec := d.spec.mapping("connector", "type", "properties", "stream_mappings", "stream_name", "schema_v2", "execution")
	if connector := spec.get("connector"); !strings.EqualFold(connector.text(), connectorName) {
		connector.errorf("must be %s; Ferrule's other connectors take a flat config", connectorName)
		return Connection{}, false
	}
	if kind := spec.get("type"); kind.given() && !strings.EqualFold(kind.text(), "sink") {
		kind.errorf("must be sink; Ferrule has no Confluent Cloud source")
		return Connection{}, false
	}

	b := builder{s, configfile.New(d.root.at)}
	properties := b.addProperties(spec.get("properties"))
	b.put(setting{"name", d.name, d.root.mapping().get("metadata").mapping().get("name")})
	b.put(setting{"connector.class", connectorName, spec.get("connector")})
	if format := properties.get("format"); format.given() {
		b.put(setting{"value.format", format.text(), format})
	}
	inactive := b.addExecution(spec.get("execution"))
	ok = b.addStreams(spec, properties.get("topic"))
	b.fillSecrets()
	return Connection{b.file, inactive}, ok
}

type builder struct {
	set  *Set
	file *configfile.File
}

func (b builder) put(s setting) {
	if s.value == "" {
		return
	}
	if old, ok := b.file.Config[s.name]; ok && old != s.value {
		s.from.errorf("gives %s a different value than %s does; remove one", s.name, b.file.Where(s.name))
	}
	b.file.Set(s.name, s.value, s.from.at)
}

// addProperties copies the properties to the config, except for topic and format. Those belong to the older form of the
// document and stand for other settings, so it returns them.
func (b builder) addProperties(p part) mapping {
	properties := p.mapping()
	for _, name := range properties.names {
		member := properties.get(name)
		isOlder := (name == "topic" || name == "format") && member.given() && member.node.Kind == yaml.ScalarNode
		if isOlder {
			continue
		}
		delete(properties.members, name)
		if !member.given() {
			continue
		}
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: name, Line: member.at.Line}
		if isSecretProperty(name) && member.node.Kind != yaml.ScalarNode {
			// Flattening a secret that is not a scalar could make it part of a setting's name, which a warning would
			// show.
			b.file.Set(name, "", member.at)
		} else if err := b.file.Flatten(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, member.node}}); err != nil {
			p.errorf("%v", err)
		}
	}
	return properties
}

func (b builder) fillSecrets() {
	for _, name := range secretProperties {
		text, ok := b.file.Config[name]
		if !ok {
			continue
		}
		if d, err := b.set.findSecret(text); err != nil {
			b.set.note(Problem{settings.Problem{Setting: name, Message: err.Error()}, b.file.Place(name)})
			b.file.Config[name] = unresolved
		} else if d != nil {
			b.file.Config[name] = d.secretValue()
		}
	}
}

func (b builder) addExecution(p part) (inactive *Problem) {
	execution := p.mapping("active", "task_count", "task_size")
	b.put(setting{"tasks.max", execution.get("task_count").text(), execution.get("task_count")})
	b.put(setting{"task.size", execution.get("task_size").text(), execution.get("task_size")})
	if active := execution.get("active"); active.given() && active.choice("true", "false") == "false" {
		return new(active.problem(true, "is false, so the connection is checked but not started"))
	}
	return nil
}

// A route is a stream's name, and the topic that it goes to.
type route struct{ stream, topic part }

func routesOf(spec mapping, topic part) (routes []route) {
	single := spec.get("stream_name")
	for _, item := range spec.get("stream_mappings").list() {
		m := item.mapping("stream_name", "external_resource_specifier")
		routes = append(routes, route{m.get("stream_name"), m.get("external_resource_specifier").mapping("topic").get("topic")})
	}
	if single.given() && len(routes) > 0 {
		single.errorf("cannot be used together with stream_mappings; remove one")
	} else if single.given() {
		routes = []route{{stream: single}}
	}
	if topic.given() && len(routes) == 1 && !routes[0].topic.given() {
		routes[0].topic = topic
	} else if topic.given() {
		topic.errorf("is for a connection whose one stream names no topic; remove it, and give each mapping its external_resource_specifier.topic")
	}
	return routes
}

// addStreams reports whether the connection has any stream to read.
func (b builder) addStreams(spec mapping, topic part) bool {
	routes := routesOf(spec, topic)
	from := spec.get("stream_mappings")
	switch {
	case len(routes) > MaxStreams:
		from.errorf("has more than %d streams; split the connection", MaxStreams)
		return false
	case len(routes) == 0 && b.file.Config["topics"] == "" && b.file.Config["topics.regex"] == "":
		from.errorf("is required, with an item for each stream")
		return false
	case !from.given():
		from = spec.get("stream_name")
	}

	var names []string
	lines := map[string]int{}
	ownSchema := spec.get("schema_v2")
	for _, r := range routes {
		name := r.stream.required()
		if name == "" {
			continue
		}
		if err := kafka.CheckTopic(name); err != nil {
			r.stream.errorf("a stream is a topic of the worker's Kafka: %v", err)
			continue
		}
		if first, repeated := lines[name]; repeated {
			r.stream.errorf("%q is mapped on line %d too; to write it to a second topic, add a connection", name, first)
			continue
		}
		names = append(names, name)
		lines[name] = r.stream.at.Line

		var declared []setting
		if d := b.set.streams.byName[name]; d != nil {
			declared = d.streamSettings()
		} else if ownSchema.given() && len(routes) == 1 {
			declared = schemaSettings(ownSchema)
			ownSchema = part{}
		} else if len(b.set.streams.names) > 0 && b.set.warnings <= maxProblems {
			r.stream.warnf("no document declares the stream %q, so its schema comes from the converter%s", name, settings.Suggest(name, b.set.streams.names))
		}
		for _, s := range append([]setting{{"topic", r.topic.text(), r.topic}}, declared...) {
			b.put(setting{"streams." + name + "." + s.name, s.value, s.from})
		}
	}
	if ownSchema.given() {
		ownSchema.warnf("is ignored; it applies only to a single stream that has no document of its own")
	}
	b.put(setting{"topics", strings.Join(names, ","), from})
	return len(names) > 0 || len(routes) == 0
}
