package kafka

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

type props = map[string]string

// unused is the address of clients that are only asked for their options.
const unused = "127.0.0.1:1"

func merge(all ...props) props {
	merged := props{}
	for _, p := range all {
		maps.Copy(merged, p)
	}
	return merged
}

func newClient(t *testing.T, c *Config, task int, more ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := c.NewClient(Owner{Task: task}, append(c.MemberOptions(task), more...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func mustParse(t *testing.T, role Role, all ...props) *Config {
	t.Helper()
	c, problems := Parse(role, merge(props{bootstrapServers: unused}, merge(all...)))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return c
}

// expect checks the problems, in order, against the starts of their texts. A warning's starts with "warn ".
func expect(t *testing.T, problems settings.Problems, want ...string) {
	t.Helper()
	if len(problems) != len(want) {
		t.Fatalf("got %q, want %q", problems, want)
	}
	for i, p := range problems {
		text := p.Error()
		if p.Warning {
			text = "warn " + text
		}
		if !strings.HasPrefix(text, want[i]) || strings.Contains(text, "hunter2") {
			t.Errorf("got %q, want %q", text, want[i])
		}
	}
}

func TestPrecedence(t *testing.T) {
	w, problems := ParseWorker(props{
		"bootstrap.servers":           " PLAINTEXT://" + unused + " ,",
		"consumer.max.poll.records":   "7",
		"consumer.session.timeout.ms": "6000",
		"consumer.group.instance.id":  "host",
		"consumer.client.rack":        "worker",
		"key.converter":               "someone else's",
	})
	expect(t, problems)
	c, problems := w.Client(Consumer,
		props{"client.id": "connector-consumer-orders", "group.id": "connect-orders", "client.rack": "default"},
		props{"consumer.override.max.poll.records": " 9 ", "producer.override.acks": "not a consumer's"})
	expect(t, problems)
	client := newClient(t, c, 2)
	got := []any{c.Brokers, c.Group, c.MaxPollRecords, client.OptValue(kgo.SessionTimeout),
		client.OptValue(kgo.Rack), client.OptValue(kgo.ClientID), client.OptValue(kgo.InstanceID)}
	want := []any{[]string{unused}, "connect-orders", 9, 6 * time.Second, "worker", "connector-consumer-orders-2", "host-2"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProblemsAreReportedOnceUnderTheUsersKey(t *testing.T) {
	w, problems := ParseWorker(props{
		"bootstrap.servers": unused, "consumer.max.pol.records": "1", "producer.batch.size": "1", "send.buffer.bytes": "1",
		"security.protocol": "ssl", "ssl.truststore.type": "BKS",
	})
	expect(t, problems, "ssl.truststore.type: ",
		"warn consumer.max.pol.records: unknown setting, ignored; did you mean consumer.max.poll.records?",
		"warn producer.batch.size: has no effect", "warn send.buffer.bytes: has no effect")
	_, problems = w.Client(Consumer, nil, props{
		"consumer.override.ssl.protocol": "TLSv1", "consumer.override.fetch.min.bytes": "many",
	})
	expect(t, problems, "consumer.override.ssl.protocol: ", "consumer.override.fetch.min.bytes: ")
}

func TestOverridePolicy(t *testing.T) {
	connector := props{"producer.override.linger.ms": "1", "producer.override.security.protocol": "PLAINTEXT"}
	const linger, protocol = "producer.override.linger.ms: the worker's", "producer.override.security.protocol: the worker's"
	for _, c := range []struct {
		worker props
		want   []string
	}{
		{nil, nil},
		{props{policySetting: "All"}, nil},
		{props{policySetting: "None"}, []string{linger, protocol}},
		{props{policySetting: "org.apache.kafka.connect.connector.policy.PrincipalConnectorClientConfigOverridePolicy"}, []string{linger}},
		{props{policySetting: "Allowlist", allowlistSetting: "acks, linger.ms"}, []string{protocol}},
	} {
		w, problems := ParseWorker(merge(props{bootstrapServers: unused}, c.worker))
		expect(t, problems)
		_, problems = w.Client(Producer, nil, connector)
		expect(t, problems, c.want...)
	}
	_, problems := ParseWorker(props{policySetting: "Some"})
	expect(t, problems, policySetting+`: "Some" is not`, "bootstrap.servers: is required")
}

func TestWorkersSecurityIsAFallback(t *testing.T) {
	w, problems := ParseWorker(merge(passwordProps("PLAIN", "alice", "hunter2"), props{bootstrapServers: unused}))
	expect(t, problems)
	for _, c := range []struct {
		role      Role
		connector props
		inherits  bool
	}{
		{Producer, nil, true},
		{Consumer, props{"consumer.override.bootstrap.servers": unused}, true},
		{Consumer, props{"consumer.override.security.protocol": "PLAINTEXT"}, false},
		{Producer, props{"producer.override.bootstrap.servers": "127.0.0.1:2"}, false},
		{Admin, props{"admin.override.security.protocol": "SASL_SSL"}, true},
	} {
		client, problems := w.Client(c.role, nil, c.connector)
		expect(t, problems)
		if logins, _ := newClient(t, client, 0).OptValue(kgo.SASL).([]sasl.Mechanism); (len(logins) > 0) != c.inherits {
			t.Errorf("%s with %v has %d logins", c.role, c.connector, len(logins))
		}
	}
}

func TestTheWorkersLoginGoesOnlyToTheWorkersAddresses(t *testing.T) {
	const (
		otherBroker            = "127.0.0.1:2"
		ownServer, otherServer = "http://127.0.0.1:3/token", "http://127.0.0.1:4/token"
		ownLogin               = `M required username=a password=b;`
	)
	password := passwordProps("PLAIN", "alice", "hunter2")
	oauth := props{securityProtocol: "SASL_PLAINTEXT", saslMechanism: "OAUTHBEARER"}
	secret := merge(oauth, props{oauthClientID: "id", oauthClientSecret: "hunter2"})
	forProducers := props{}
	for name, value := range password {
		forProducers["producer."+name] = value
	}
	for _, c := range []struct {
		name              string
		role              Role
		worker, overrides props
		refused           string
	}{
		{"an admin client elsewhere", Admin, password, props{bootstrapServers: otherBroker}, bootstrapServers},
		{"one more broker", Admin, password, props{bootstrapServers: unused + "," + otherBroker}, bootstrapServers},
		{"a producer's login", Producer, forProducers, props{bootstrapServers: otherBroker}, bootstrapServers},
		{"a token from the worker's secret", Admin, merge(secret, props{tokenURL: ownServer}), props{bootstrapServers: otherBroker}, bootstrapServers},
		{"a token file", Admin, merge(oauth, props{tokenURL: "file:///token"}), props{bootstrapServers: otherBroker}, bootstrapServers},
		{"another token server", Producer, merge(secret, props{tokenURL: ownServer}), props{tokenURL: otherServer}, tokenURL},
		{"one among the JAAS options", Producer, secret, props{jaasConfig: `M required oauth.token.endpoint.uri="` + otherServer + `";`}, jaasConfig},
		{"the same broker", Producer, forProducers, props{bootstrapServers: " " + unused + ","}, ""},
		{"the same token server", Producer, merge(secret, props{tokenURL: ownServer}), props{tokenURL: ownServer}, ""},
		{"a login of its own", Admin, password, props{bootstrapServers: otherBroker, jaasConfig: ownLogin}, ""},
		{"a secret of its own", Producer, merge(secret, props{tokenURL: ownServer}), props{tokenURL: otherServer, oauthClientSecret: "own"}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, _ := ParseWorker(merge(c.worker, props{bootstrapServers: unused}))
			connector := props{}
			for name, value := range c.overrides {
				connector[c.role.overridePrefix()+name] = value
			}
			_, problems := w.Client(c.role, nil, connector)
			if c.refused == "" {
				expect(t, problems)
			} else {
				expect(t, problems, c.role.overridePrefix()+c.refused+": has an address that the worker's file does not")
			}
		})
	}
}

func TestWorkerMayLeaveTheLoginToConnectors(t *testing.T) {
	w, problems := ParseWorker(props{
		bootstrapServers: unused, "consumer.security.protocol": "SASL_SSL", "consumer.sasl.mechanism": "PLAIN",
	})
	expect(t, problems)
	_, problems = w.Client(Consumer, nil, nil)
	expect(t, problems, "consumer.sasl.mechanism: needs sasl.jaas.config")
	_, problems = w.Client(Consumer, nil, props{"consumer.override.sasl.jaas.config": `M required username=a password=b;`})
	expect(t, problems)
}

func TestWhichKeysAreAnsweredFor(t *testing.T) {
	for name, want := range map[string][2]bool{
		"bootstrap.servers": {true, false}, "ssl.keystore.key": {true, false}, "consumer.anything": {true, false},
		"admin.override.retries": {true, true}, "admin.listeners": {}, "admin.listeners.https.ssl.protocol": {},
		"ssl.client.auth": {}, "group.id": {},
	} {
		if got := [2]bool{IsWorkerSetting(name), IsConnectorSetting(name)}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
