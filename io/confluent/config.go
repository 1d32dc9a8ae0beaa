package confluent

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/schemaregistry"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/io/confluent/internal/rows"
)

// A sink holds a validated config.
type sink struct {
	formats  formats
	streams  map[string]*stream
	others   *stream // the declaration for the streams that only topics.regex matches
	template string
	routed   bool // a transform may change a record's topic
	maxDepth int
	home     bool // whether it writes to the cluster that it reads
	reads    func(topic string) bool

	target target
	start  connector.Start
	budget int
}

func newSink(c connector.Config) (connector.Sink, error) {
	given := c.Settings
	s := &sink{
		formats: formats{
			key:          rows.Format(given.String("key.format")).Plain(),
			value:        rows.Format(given.String("value.format")),
			exceptKey:    given.String("value.fields-include") == exceptKey,
			singleUpdate: given.String("value.update.as") == "update",
			options:      rows.Options{RecordName: given.String("avro.record.name")},
		},
		template: given.String("topic.template"),
		routed:   c.HasTransforms,
		maxDepth: c.MaxDepth,
		reads:    c.Reads,
		budget:   budgets[given.String("task.size")],
		target:   target{clusterID: given.String("cluster.id"), partitions: int32(given.Int("topic.partitions"))},
	}
	var problems settings.Problems
	if s.target.partitions == 0 {
		problems.Errorf("topic.partitions", "must be -1, or 1 or more")
	}
	s.parseCluster(c, &problems)
	s.parseStart(given, &problems)
	s.parseStreams(c, &problems)
	s.parseRegistry(c, &problems)
	return s, problems.Hand("", c.Warn)
}

func (s *sink) Plan() connector.SinkPlan {
	return connector.SinkPlan{Label: "confluent-cloud", InFlight: kafka.InFlight, Batch: kafka.Batch, Values: true, Budget: s.budget, Start: &s.start}
}

func (s *sink) parseCluster(c connector.Config, problems *settings.Problems) {
	given := c.Settings
	overrides := settings.Section(c.Prefixed, producerPrefix)
	from := "cluster.bootstrap.servers"
	bootstrap := given.String(from)
	if bootstrap == "" {
		from = "cluster.api.endpoint"
		bootstrap = bootstrapOf(given.String(from))
	}
	if bootstrap == "" {
		problems.Errorf(from, "must be the cluster's endpoint, such as https://pkc-1234.eu-west-1.aws.confluent.cloud:443, unless cluster.bootstrap.servers is set")
		bootstrap = "unused.invalid:9092"
	}

	props := map[string]string{"bootstrap.servers": bootstrap, "client.id": "ferrule-" + c.Name, "security.protocol": "SASL_SSL"}
	maps.Copy(props, overrides)
	if strings.HasPrefix(strings.ToUpper(strings.TrimSpace(props["security.protocol"])), "SASL") && overrides["sasl.jaas.config"] == "" {
		for _, name := range []string{"cluster.api.key", "cluster.api.secret"} {
			if given.String(name) == "" {
				problems.Errorf(name, "is required")
			}
		}
		quote := func(name string) string {
			return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(cmp.Or(given.String(name), "missing")) + `"`
		}
		props["sasl.mechanism"] = cmp.Or(overrides["sasl.mechanism"], "PLAIN")
		props["sasl.jaas.config"] = "org.apache.kafka.common.security.plain.PlainLoginModule required username=" + quote("cluster.api.key") + " password=" + quote("cluster.api.secret") + ";"
	}
	client, found := kafka.Parse(kafka.Producer, props, c.TokenFiles...)
	for _, p := range found.Under(producerPrefix) {
		if p.Setting == producerPrefix+"bootstrap.servers" && overrides["bootstrap.servers"] == "" {
			p.Setting = from
		}
		problems.Add(p)
	}
	// The sink creates topics itself, so that it can report why the cluster refuses one.
	client.AutoCreateTopics = false
	s.target.client = client
	s.home = slices.ContainsFunc(client.Brokers, func(b string) bool { return slices.Contains(c.Brokers, b) })
}

// bootstrapOf derives the bootstrap address from a REST endpoint, by Confluent Cloud's convention. It returns an empty
// string if the endpoint is not valid.
func bootstrapOf(endpoint string) string {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" {
		return ""
	}
	return net.JoinHostPort(u.Hostname(), "9092")
}

func (s *sink) parseStart(given abi.Settings, problems *settings.Problems) {
	s.start.Generation = given.String("starting.state.generation")
	switch text := given.String("starting.state"); strings.ToLower(text) {
	case "latest":
		s.start.Latest = true
	case "earliest":
	default:
		var err error
		s.start.Time, err = time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
		if err != nil || s.start.Time.Unix() < 0 {
			problems.Errorf("starting.state", "is %q, but must be latest, earliest, or a time with its zone, such as 2026-01-31T12:00:00Z", text)
		}
	}
}

func (s *sink) parseRegistry(c connector.Config, problems *settings.Problems) {
	if !s.formats.key.UsesRegistry() && !s.formats.value.UsesRegistry() {
		return
	}
	const name = "confluent-registry.url"
	config := schemaregistry.Config{
		User: c.Settings.String("confluent-registry.api-key"), Password: c.Settings.String("confluent-registry.api-secret"),
		LoginSettings: "confluent-registry.api-key and confluent-registry.api-secret", TLSSettings: registryTLSPrefix + "*",
		IgnoredRules: c.Settings.List(ignoreRulesSetting), IgnoredRulesSetting: ignoreRulesSetting,
	}
	if (config.User == "") != (config.Password == "") {
		problems.Errorf("confluent-registry.api-key", "and confluent-registry.api-secret must be set together; give both")
	}
	u := httpclient.ParseURL(c.Settings.String(name))
	if u == nil {
		problems.Errorf(name, "must be the registry's URL, which avro-confluent and debezium-avro-confluent need")
		return
	}
	var found settings.Problems
	config.TLS, found = tlsconf.ParseUnder(c.Prefixed, registryTLSPrefix)
	problems.Add(found...)
	config.URLs = []*url.URL{u}
	var err error
	s.target.registry, err = schemaregistry.New(config)
	if err != nil {
		problems.Errorf(name, "%v", err)
	}
}
