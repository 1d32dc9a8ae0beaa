package amqp

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// parseConfig hands settings of the form name=value to build, and returns what is wrong with them, a line each.
func parseConfig(class connector.Class, given []string, build func(connector.Config) error) string {
	raw := map[string]string{"amqp.host": "127.0.0.1", "amqp.port": "1"}
	for _, s := range given {
		name, value, _ := strings.Cut(s, "=")
		raw[name] = value
	}
	typed, problems := settings.Parse(class.Settings, raw)
	err := build(connector.Config{Name: "c", Settings: typed, Prefixed: raw, Warn: func(setting, message string) { problems.Warnf(setting, "%s", message) }})
	var text strings.Builder
	for _, p := range append(problems, settings.FromError(err)...) {
		text.WriteString(map[bool]string{true: "warning ", false: "error "}[p.Warning] + p.Error() + "\n")
	}
	return text.String()
}

// configure returns a source with the given settings, and what is wrong with them.
func configure(class connector.Class, given ...string) (*source, string) {
	var s connector.Source
	problems := parseConfig(class, append([]string{"topic=t", "amqp.source=q"}, given...), func(c connector.Config) (err error) {
		s, err = class.NewSource(c)
		return err
	})
	return s.(*source), problems
}

func TestProblems(t *testing.T) {
	for want, given := range map[string][]string{
		"warning amqp.error.handling: is DROP":                      {"amqp.error.handling=DROP"},
		"error amqp.source: is a partition of Azure Event Hubs":     {"amqp.source=hub/ConsumerGroups/$Default/Partitions/0"},
		"error amqp.consumer.durable: is false for a topic":         {"amqp.consumer.durable=false", "amqp.source.capabilities=topic"},
		"error amqp.auth.mechanism: is EXTERNAL, which needs":       {"amqp.auth.mechanism=EXTERNAL"},
		"warning amqp.input.buffer.size: has no effect":             {"amqp.input.buffer.size=131072"},
		"warning amqp.consumer.auto.acknowledge: accepts":           {"amqp.consumer.auto.acknowledge=true"},
		"warning amqp.error.handling: cannot give a message":        {"amqp.consumer.qos=at_most_once", "amqp.error.handling=FAIL"},
		"error amqp.consumer.auto.acknowledge: cannot be used with": {"amqp.consumer.auto.acknowledge=true", "amqp.consumer.qos=EXACTLY_ONCE"},
		"error amqp.exactly.once.topic: must not be":                {"amqp.exactly.once.topic=t", "amqp.consumer.qos=EXACTLY_ONCE"},
		"error amqp.host: must be a host name alone":                {"amqp.host=amqp://broker:5672"},
		"error amqp.auth.username: is required":                     {"amqp.auth.password=s3cr3t"},
		"error amqp.tls.enabled: is false":                          {"amqp.ssl.endpoint.identification.algorithm="},
		"error amqp.ssl.truststore.location":                        {"amqp.tls.enabled=true", "amqp.ssl.truststore.location=absent"},
		"warning amqp.ssl.truststore.locaton: unknown setting,":     {"amqp.tls.enabled=true", "amqp.ssl.truststore.locaton=x"},
		"": {"amqp.idle.timeout=9223372036854775807", "amqp.max.frame.size=2147483647", "amqp.consumer.link.credit=2147483647", "amqp.host=::1"},
	} {
		_, got := configure(Connector(), given...)
		if !strings.HasPrefix(got, want) || strings.Count(got, "\n") != min(len(want), 1) || strings.Contains(got, "s3cr3t") {
			t.Errorf("%v: got %q, want %q", given, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	for want, given := range map[string][]string{"c-2": nil, "p-2": {"amqp.container.id.prefix=p"}, "id": {"amqp.container.id.prefix=p", "amqp.container.id=id"}} {
		if s, _ := configure(Connector(), given...); s.nameFor(2, "amqp.container.id", "amqp.container.id.prefix") != want {
			t.Errorf("%v does not give %s", given, want)
		}
	}
}

func TestWhatBecomesOfAMessageThatFails(t *testing.T) {
	const rejectOnError = "amqp.consumer.reject.on.error=true"
	refused, crashed, tolerated := connector.Failure{Declared: true}, connector.Failure{}, connector.Failure{Tolerated: true, DeadLettered: true}
	for _, c := range []struct {
		given   []string
		failure connector.Failure
		want    outcome
		goOn    bool
	}{
		{nil, refused, release, false},
		{nil, connector.Failure{Declared: true, Tolerated: true}, reject, true},
		{nil, connector.Failure{Declared: true, Tolerated: true, DeadLettered: true}, accept, true},
		{[]string{rejectOnError}, refused, reject, false},
		{[]string{"amqp.error.handling=DROP", rejectOnError}, refused, accept, true},
		{[]string{"amqp.unsupported.type.ignore=true"}, refused, accept, true},
		{[]string{"amqp.error.handling=BROKER_REJECT"}, refused, reject, true},
		{[]string{"amqp.error.handling=FAIL"}, connector.Failure{Declared: true, Tolerated: true}, release, false},
		{[]string{"amqp.error.handling=FAIL", rejectOnError}, refused, reject, false},
		{[]string{"amqp.unsupported.type.ignore=false"}, refused, release, false},
		{[]string{"amqp.unsupported.type.ignore=false", "amqp.error.handling=DROP"}, refused, accept, true},
		{nil, crashed, release, false},
		{[]string{"amqp.error.handling=BROKER_REJECT"}, crashed, release, false},
		{[]string{rejectOnError}, crashed, reject, false},
		{nil, tolerated, accept, true},
		{nil, connector.Failure{Tolerated: true}, reject, true},
		{[]string{rejectOnError}, tolerated, reject, true},
	} {
		s, _ := configure(Connector(), c.given...)
		r, _ := s.Open(connector.Task{Log: hclog.NewNullLogger()}, nil)
		d := &delivery{link: &link{}}
		c.failure.Err = errors.New("no")
		if goOn := r.(connector.Settler).Judge(&connector.Input{Handle: d}, c.failure); goOn != c.goOn || d.outcome != c.want {
			t.Errorf("%v, %+v: outcome %d, and the task goes on: %v", c.given, c.failure, d.outcome, goOn)
		}
	}
}

func TestAMessageThatIsTooLargeIsNeverAccepted(t *testing.T) {
	for _, c := range []struct {
		handling  string
		tolerated bool
		want      outcome
	}{
		{"", false, release}, {"", true, reject}, {"FAIL", true, release}, {"DROP", false, reject}, {"BROKER_REJECT", false, reject},
	} {
		s, _ := configure(Connector(), "amqp.error.handling="+c.handling)
		r, _ := s.Open(connector.Task{Log: hclog.NewNullLogger()}, nil)
		d, err := &delivery{link: &link{}}, errors.New("too large")
		goOn := r.(connector.Settler).Judge(&connector.Input{Handle: d, Err: err}, connector.Failure{Err: err, Tolerated: c.tolerated, DeadLettered: true})
		if d.outcome != c.want || goOn != (c.want == reject) {
			t.Errorf("%+v: outcome %d, and the task goes on: %v", c, d.outcome, goOn)
		}
	}
}

func TestRefusalsAreLoggedAsTheSettingsSay(t *testing.T) {
	for want, given := range map[string][]string{
		"[WARN]  message cannot be converted: message=q#1 handling=DROP dropped_so_far=1 error=no\n":                    nil,
		"[WARN]  audit: message cannot be converted: message=q#1 handling=DROP dropped_so_far=1 error=no base64=Ym9k\n": {"amqp.unsupported.type.log.name=audit", "amqp.unsupported.type.log.include.body=true"},
		"": {"amqp.unsupported.type.log=false"},
	} {
		var log bytes.Buffer
		s, _ := configure(Connector(), append(given, "amqp.error.handling=DROP")...)
		r, _ := s.Open(connector.Task{Log: hclog.New(&hclog.LoggerOptions{Output: &log, DisableTime: true})}, nil)
		r.(connector.Settler).Judge(&connector.Input{Raw: []byte("bod"), Origin: "q#1", Handle: &delivery{link: &link{}}}, connector.Failure{Err: errors.New("no"), Declared: true})
		if got := strings.ReplaceAll(log.String(), `"`, ""); got != want {
			t.Errorf("%v: got %q", given, got)
		}
		if err := r.Close(); err != nil || !strings.HasSuffix(log.String(), "count=1\n") {
			t.Errorf("%v: the count is not logged: %s", given, &log)
		}
	}
}
