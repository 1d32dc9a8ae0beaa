package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// allClasses returns the worker's own classes, and then one for each sink and source that a module provides.
func (w *Worker) allClasses(forConnector string) []connector.Class {
	all := slices.DeleteFunc(slices.Clone(w.Classes), func(c connector.Class) bool { return c.ForModules })
	if w.ModuleClasses == nil {
		return all
	}
	for _, provided := range w.ModuleClasses(forConnector) {
		for _, class := range w.Classes {
			if class.ForModules && class.Role() == provided.Role {
				class.Names = provided.Types
				all = append(all, class)
			}
		}
	}
	return all
}

// Class finds a class by any of its names.
func (w *Worker) Class(name string) (connector.Class, bool) { return w.classFor("", name) }

// classFor also finds the class that a connector ran last, whose file may be gone.
func (w *Worker) classFor(connectorName, name string) (connector.Class, bool) {
	name = strings.TrimSpace(name)
	if class, found := classNamed(w.Classes, name); found && !class.ForModules {
		return class, true
	}
	class, found := classNamed(w.allClasses(connectorName), cmp.Or(w.aliases[name], name))
	return class, found && class.ForModules
}

func classNamed(classes []connector.Class, name string) (connector.Class, bool) {
	for _, class := range classes {
		if slices.Contains(class.Names, name) {
			return class, true
		}
	}
	return connector.Class{}, false
}

// A classParser reads the part of a connector's config that depends on its class.
type classParser struct {
	worker   *Worker
	c        *Connector
	spec     *pipeline.Spec
	raw      map[string]string
	problems *settings.Problems

	known    []abi.Setting
	sections []string        // prefixes under which someone else looks for unknown settings
	ownStage *pipeline.Stage // the class's mapper or decoder, or the plugin that is the connector
}

// parse sets the connector's Class, if there is a class of that name.
func (p *classParser) parse(name string) {
	class, ok := p.worker.classFor(p.c.Name, name)
	if !ok {
		var names []string
		for _, other := range p.worker.allClasses("") {
			if !slices.Contains(names, other.Names[0]) {
				names = append(names, other.Names[0])
			}
		}
		if name != "" {
			p.problems.Errorf("connector.class", "there is no connector %q; put its .wasm file in a folder of plugin.path, or use one of %s", name, strings.Join(names, ", "))
		}
		return
	}
	p.c.Class = class.Names[0]
	config := connector.Config{
		Name: p.c.Name, Settings: p.read(class.Settings), Worker: p.worker.classSettings[p.c.Class],
		Warn:           func(setting, message string) { p.problems.Warnf(setting, "%s", message) },
		MaxRecordBytes: p.worker.policy.MaxRecordBytes, MaxDepth: p.worker.policy.MaxDepth, HasTransforms: len(p.spec.Steps) > 0,
		TokenFiles: p.worker.Kafka.TokenFiles(), AllowsLinkLocal: p.worker.allowsLinkLocal, DryRun: p.worker.DryRun, IsFromProvider: p.c.Resolved.Filled,
	}
	p.sections = slices.Clone(class.Prefixes)
	config.Prefixed = maps.Clone(p.raw)
	maps.DeleteFunc(config.Prefixed, func(name, _ string) bool { return !matches(name, class.Prefixes) })
	if class.PluginSetting != "" {
		p.ownStage = &pipeline.Stage{Type: config.Settings.String(class.PluginSetting), TypeSetting: class.PluginSetting, IsReserved: p.isReserved}
	}
	if class.ForModules {
		p.ownStage = &pipeline.Stage{
			Role: class.Role(), Alias: string(class.Role()), Type: name, TypeSetting: "connector.class", IsReserved: p.isReserved,
			Version: p.read(ModuleSettings).String(versionSetting),
		}
		p.ownStage.Surroundings = abi.Surroundings{
			ToleratesErrors:    p.c.Errors.Tolerate,
			GuessesHeaderTypes: p.spec.In.Headers.Class == convert.DefaultHeaderClass,
		}
		p.spec.Connector = p.ownStage
		config.SetVariables = func(variables []abi.Variable) { p.ownStage.Variables = variables }
	}
	p.c.Producer, p.c.Admin = p.client(kafka.Producer, "connector-producer-", nil), p.client(kafka.Admin, "connector-adminclient-", nil)
	if class.NewSource != nil {
		p.parseSource(class, config)
	} else {
		p.parseSink(class, config)
	}
	if p.ownStage != nil {
		p.ownStage.Raw = maps.Clone(p.raw)
		maps.DeleteFunc(p.ownStage.Raw, func(name, _ string) bool { return p.isReserved(name) })
	}
}

// isReserved reports whether a setting belongs to the host, the class, a Kafka client, a converter, a transform or a predicate.
// The class's mapper or decoder may have any other name. Call it only after the class is parsed.
func (p *classParser) isReserved(name string) bool {
	isKnown := slices.ContainsFunc(p.known, func(s abi.Setting) bool { return s.Name == name })
	sections := slices.Concat(p.sections, converterPrefixes(""), ignoredConnectorSettings, []string{lookupsSetting + "."})
	return isKnown || isStageSetting(name) || kafka.IsConnectorSetting(name) || matches(name, sections)
}

func (p *classParser) read(spec []abi.Setting) abi.Settings {
	s, found := settings.Parse(spec, p.raw)
	p.known = slices.Concat(p.known, spec)
	p.problems.Add(found...)
	return s
}

func (p *classParser) client(role kafka.Role, idPrefix string, more map[string]string) *kafka.Config {
	defaults := map[string]string{"client.id": idPrefix + p.c.Name}
	maps.Copy(defaults, more)
	client, found := p.worker.Kafka.Client(role, defaults, p.raw)
	p.problems.Add(found...)
	return client
}

func (p *classParser) parseSink(class connector.Class, config connector.Config) {
	c := p.c
	c.Topics = parseTopics(p.read(SinkSettings), p.problems)
	if topic := c.Errors.DeadLetterTopic; topic != "" && c.Topics.Includes(topic) {
		p.problems.Errorf(deadLetterSetting, "the connector would read its own dead letters; choose a topic that topics and topics.regex leave out")
	}
	defaults := map[string]string{"group.id": "connect-" + c.Name}
	if p.worker.Group != nil {
		// A lost worker's partitions are free only once its consumers have timed out too.
		defaults["session.timeout.ms"] = strconv.FormatInt(p.worker.Group.SessionTimeout.Milliseconds(), 10)
	}
	c.Consumer = p.client(kafka.Consumer, "connector-consumer-", defaults)
	if c.Consumer.Group == "" {
		p.problems.Errorf("consumer.override.group.id", "is empty, but a sink keeps its offsets in a group")
	}
	config.Topics, config.Brokers, config.Reads = c.Topics.Names, c.Consumer.Brokers, c.Topics.Includes

	var err error
	c.Sink, err = class.NewSink(config)
	p.problems.Add(settings.FromError(err)...)
	var plan connector.SinkPlan
	if c.Sink != nil {
		plan = c.Sink.Plan()
	}
	if plan.Start != nil {
		// The starting state takes the place of auto.offset.reset. After it, a partition with no offset has only new records.
		c.Consumer.Reset = kafka.OffsetReset{}
	}
	if plan.ExactlyOnce && !slices.Equal(c.Consumer.Brokers, c.Producer.Brokers) {
		p.problems.Errorf("producer.override.bootstrap.servers", "differs from the consumer's, and a transaction cannot span two clusters")
	}

	p.spec.Origin = pipeline.KafkaConsume
	switch {
	case class.ForModules:
		p.spec.Steps = append(p.spec.Steps, pipeline.Step{Stage: p.ownStage})
	case p.ownStage != nil:
		p.ownStage.Role, p.ownStage.Alias = abi.Mapper, string(abi.Mapper)
		p.spec.Steps = append(p.spec.Steps, pipeline.Step{Stage: p.ownStage})
		p.spec.Decode = abi.PartValue
	case plan.Values:
		p.spec.Decode = abi.PartValue
	default:
		p.spec.Encode, p.spec.Route = true, plan.Route
		p.sections = append(p.sections, converterPrefixes("target.")...)
		p.spec.Out = p.worker.parseConverters(p.read(TargetSettings), p.raw, "target.", p.spec.In, p.problems)
	}
}

func (p *classParser) parseSource(class connector.Class, config connector.Config) {
	c := p.c
	p.spec.Origin, p.spec.Encode = pipeline.TaskPoll, true
	if class.PluginSetting != "" {
		p.ownStage.Role, p.ownStage.Alias = abi.Decoder, string(abi.Decoder)
		p.spec.Steps = slices.Insert(p.spec.Steps, 0, pipeline.Step{Stage: p.ownStage})
	}
	var err error
	c.Source, err = class.NewSource(config)
	p.problems.Add(settings.FromError(err)...)
	if c.Source == nil {
		return
	}
	plan := c.Source.Plan()
	if plan.MaxTasks > 0 {
		c.Tasks = min(c.Tasks, plan.MaxTasks)
	}
	if ledger := plan.ExactlyOnce; ledger != nil {
		p.spec.IDHeader = ledger.IDHeader
		c.Consumer = p.client(kafka.Consumer, "connector-consumer-", nil)
		if c.Tasks > 1 {
			p.problems.Errorf("tasks.max", "must be 1 for exactly-once delivery, since a message that comes again must meet the task that knows its id")
		}
		if !slices.Equal(c.Consumer.Brokers, c.Producer.Brokers) || !slices.Equal(c.Admin.Brokers, c.Producer.Brokers) {
			p.problems.Errorf("producer.override.bootstrap.servers", "must be the consumer's and the admin client's too, which keep the ids for exactly-once delivery")
		}
	}
	if plan.StoresOffsets && !plan.OffsetFileOptional && p.worker.OffsetFile == "" && p.worker.Group == nil {
		p.problems.Errorf("connector.class", "this source has offsets to keep; set offset.storage.file.filename in the worker's file")
	}
}

// unknown warns of the settings that nothing reads. more are those of the class's plugin.
func (p *classParser) unknown(more []abi.Setting) (problems settings.Problems) {
	known := settings.Names("", slices.Concat(p.known, more))
	for _, name := range slices.Sorted(maps.Keys(p.raw)) {
		switch {
		case matches(name, ignoredConnectorSettings) && !slices.Contains(known, name):
			problems.Warnf(name, "has no effect in Ferrule")
		case !slices.Contains(known, name) && !p.isReserved(name):
			problems.Unknown(name, known)
		}
	}
	return problems
}
