package kafka

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestOptions(t *testing.T) {
	for _, c := range []struct {
		role         Role
		name, text   string
		option, want any
	}{
		{Consumer, "group.id", "g", kgo.DisableAutoCommit, true},
		{Consumer, "max.poll.interval.ms", "", kgo.RebalanceTimeout, 5 * time.Minute},
		{Consumer, "session.timeout.ms", "900", kgo.HeartbeatInterval, 90 * time.Millisecond},
		{Consumer, "fetch.max.wait.ms", "", kgo.FetchMaxWait, 2 * time.Second},
		{Consumer, "fetch.min.bytes", "1000", kgo.FetchMaxWait, 500 * time.Millisecond},
		{Consumer, "fetch.max.bytes", "209715200", kgo.FetchMaxBytes, int32(200 << 20)},
		{Consumer, "isolation.level", "", kgo.FetchIsolationLevel, int8(1)},
		{Consumer, "isolation.level", "read_uncommitted", kgo.FetchIsolationLevel, int8(0)},
		{Consumer, "metadata.max.age.ms", "100", kgo.MetadataMaxAge, 100 * time.Millisecond},
		{Consumer, "allow.auto.create.topics", "", kgo.AllowAutoTopicCreation, true},
		{Consumer, "allow.auto.create.topics", "False", kgo.AllowAutoTopicCreation, false},
		{Producer, "compression.type", "", kgo.ProducerBatchCompression, []kgo.CompressionCodec{kgo.NoCompression()}},
		{Producer, "compression.type", "zstd", kgo.ProducerBatchCompression, []kgo.CompressionCodec{kgo.ZstdCompression()}},
		{Producer, "acks", "", kgo.DisableIdempotentWrite, false},
		{Producer, "acks", "1", kgo.RequiredAcks, kgo.LeaderAck()},
		{Producer, "enable.idempotence", "false", kgo.DisableIdempotentWrite, true},
		{Producer, "delivery.timeout.ms", "", kgo.RecordDeliveryTimeout, time.Duration(0)},
		{Producer, "max.request.size", "209715200", kgo.BrokerMaxWriteBytes, int32(201 << 20)},
		{Admin, "retries", "3", kgo.RequestRetries, int64(3)},
		{Admin, "connections.max.idle.ms", "-1", kgo.ConnIdleTimeout, 15 * time.Minute},
	} {
		got := newClient(t, mustParse(t, c.role, props{c.name: c.text}), 0).OptValue(c.option)
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s=%s: got %#v, want %#v", c.name, c.text, got, c.want)
		}
	}
}

func TestBalancers(t *testing.T) {
	for strategy, want := range map[string]string{
		"": "range cooperative-sticky",
		"org.apache.kafka.clients.consumer.RoundRobinAssignor, StickyAssignor": "roundrobin sticky",
	} {
		client := newClient(t, mustParse(t, Consumer, props{"partition.assignment.strategy": strategy}), 0)
		var got []string
		for _, b := range client.OptValue(kgo.Balancers).([]kgo.GroupBalancer) {
			got = append(got, b.ProtocolName())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, want %s", strategy, got, want)
		}
	}
}

func TestSettingsThatWouldLoseRecordsAreIgnored(t *testing.T) {
	c, problems := Parse(Producer, props{bootstrapServers: unused, "acks": "0"})
	expect(t, problems, "warn acks: ignored")
	if got := newClient(t, c, 0).OptValue(kgo.RequiredAcks); got != kgo.AllISRAcks() {
		t.Errorf("acks are %v", got)
	}
	c, problems = Parse(Consumer, props{bootstrapServers: unused, "group.id": "g", "enable.auto.commit": "TRUE"})
	expect(t, problems, "warn enable.auto.commit: ignored")
	if newClient(t, c, 0).OptValue(kgo.DisableAutoCommit) != true {
		t.Error("offsets are committed automatically")
	}
}

func TestProblems(t *testing.T) {
	login := func(mechanism, jaas string) props {
		return props{securityProtocol: "SASL_SSL", saslMechanism: mechanism, jaasConfig: jaas}
	}
	bearer := login("OAUTHBEARER", "M required;")
	for _, c := range []struct {
		role  Role
		props props
		want  string
	}{
		{Admin, props{bootstrapServers: "broker"}, "bootstrap.servers: entry 1 is not host:port"},
		{Admin, props{"request.timeout.ms": "2147483647"}, "warn request.timeout.ms: must be from 100 to 900000 here; using 900000"},
		{Admin, props{"retries": "-1"}, `retries: "-1" is not`},
		{Consumer, props{"acks": "all"}, "warn acks: unknown setting"},
		{Consumer, props{"check.crcs": "yes"}, `check.crcs: "yes" is not one of true, false`},
		{Consumer, props{"auto.offset.reset": "by_duration:PT"}, "auto.offset.reset: "},
		{Consumer, props{"heartbeat.interval.ms": "45000"}, "heartbeat.interval.ms: must be less"},
		{Consumer, props{"partition.assignment.strategy": "my.Assignor"}, "partition.assignment.strategy: "},
		{Consumer, props{"client.rack": strings.Repeat("r", 600)}, "consumer settings: rack length"},
		{Producer, props{"acks": "1", "enable.idempotence": "true"}, "acks: must be all"},
		{Producer, props{"partitioner.class": "my.Partitioner"}, "partitioner.class: Java classes"},
		{Admin, props{jaasConfig: "hunter2"}, "warn sasl.jaas.config: has no effect unless"},
		{Admin, login("", ""), "security.protocol: needs sasl.mechanism"},
		{Admin, login("GSSAPI", ""), "sasl.mechanism: GSSAPI (Kerberos) is not supported"},
		{Admin, login("PLAIN", `M required password="hunter2";`), "sasl.jaas.config: PLAIN needs"},
		{Admin, login("PLAIN", `M required password="hunter2;`), "sasl.jaas.config: at character 21: expected a value"},
		{Admin, bearer, "sasl.mechanism: needs " + tokenURL},
		{Admin, merge(bearer, props{tokenURL: "ftp://a:hunter2@127.0.0.1"}), tokenURL + ": the token endpoint must be"},
		{Admin, merge(bearer, props{tokenURL: "https://127.0.0.1"}), tokenURL + ": the token endpoint needs clientId"},
		{Admin, merge(bearer, props{"sasl.oauthbearer.assertion.file": "f"}), "sasl.oauthbearer.assertion.file: signed"},
		{Admin, merge(passwordProps("PLAIN", "a", "b"), props{"sasl.login.class": "my.Login"}), "sasl.login.class: Java classes"},
	} {
		_, problems := Parse(c.role, merge(props{bootstrapServers: unused}, c.props))
		expect(t, problems, c.want)
	}
}

func TestLoggerLowersInfo(t *testing.T) {
	var out bytes.Buffer
	log := hclog.New(&hclog.LoggerOptions{Output: &out, Level: hclog.Debug, DisableTime: true})
	l := newLogger(log)
	l.Log(kgo.LogLevelWarn, "a", "broker", 1)
	l.Log(kgo.LogLevelInfo, "b")
	l.Log(kgo.LogLevelDebug, "c")
	if want := "[WARN]  a: broker=1\n[DEBUG] b\n"; out.String() != want || l.Level() != kgo.LogLevelInfo {
		t.Errorf("got %q at level %v, want %q", &out, l.Level(), want)
	}
}

func TestOffsetResetsAreRead(t *testing.T) {
	for text, want := range map[string]OffsetReset{
		"":                       {},
		"LATEST":                 {Latest: true},
		"none":                   {Fail: true},
		"by_duration:P2DT1H0.5S": {Lookback: 49*time.Hour + time.Second/2},
		"by_duration:PT0S":       {Latest: true},
	} {
		if got := mustParse(t, Consumer, props{"bootstrap.servers": "127.0.0.1:1", "auto.offset.reset": text}).Reset; got != want {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}
