package config

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/io/kafka"
)

// parse reads a Kafka sink's config, with more settings of the form name=value.
func parse(t *testing.T, more ...string) *Connector {
	t.Helper()
	w, problems := ParseWorker(map[string]string{"bootstrap.servers": "127.0.0.1:1"},
		Context{Classes: []connector.Class{kafka.Connector()}, Log: hclog.NewNullLogger()})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	raw := map[string]string{"name": "c", "connector.class": "KafkaSink", "topics": "in", "target.topic": "out"}
	for _, setting := range more {
		name, value, _ := strings.Cut(setting, "=")
		raw[name] = value
	}
	return w.ParseConnector(raw)
}

func TestEachProblemNamesItsSetting(t *testing.T) {
	for _, c := range []struct{ settings, want string }{
		{"", ""},
		{"transforms=t transforms.t.type=NoPluginIsLookedUp", ""},
		{"name=a\x00b", "name"},
		{"connector.class=Nothing", "connector.class"},
		{"tasks.max=0", "tasks.max"},
		{"topics=a/b", "topics"},
		{"topics= topics.regex=(", "topics.regex"},
		{"errors.deadletterqueue.topic.name=in", "errors.deadletterqueue.topic.name"},
		{"task.restart.policy=backoff task.restart.backoff.max.ms=5", "task.restart.backoff.min.ms"},
		{"consumer.override.group.id=", "consumer.override.group.id"},
		{"delivery.guarantee=exactly-once producer.override.bootstrap.servers=127.0.0.1:2", "producer.override.bootstrap.servers"},
		{"transforms=t", "transforms.t.type"},
	} {
		var got []string
		connector := parse(t, strings.Fields(c.settings)...)
		for _, problem := range connector.Problems(connector.Spec.Bind(nil)) {
			got = append(got, problem.Setting)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q: the problems are with %v, want %q", c.settings, got, c.want)
		}
	}
}

func TestWhichTopicsAPatternMatches(t *testing.T) {
	topics := parse(t, "topics=", `topics.regex=p([a-z0-9]+[.-]?)+\.events`).Topics
	for _, c := range []struct {
		topic           string
		included, fails bool
	}{
		{"payments.events", true, false},
		{"orders.events", false, false},
		{"p" + strings.Repeat("a", 54), false, true},
	} {
		included, err := topics.Match(c.topic)
		if included != c.included || (err != nil) != c.fails || topics.Includes(c.topic) != c.included {
			t.Errorf("%s: got %v and %v", c.topic, included, err)
		}
	}
}

func TestSecretsAreHiddenInText(t *testing.T) {
	c := parse(t, "db.password=hunter2", `api.key=a"b"c`, "short.token=abc", "plain=hunter3")
	for text, want := range map[string]string{
		"login hunter2 failed": "login [hidden] failed",
		`got "a\"b\"c"`:        `got "[hidden]"`,
		"abc and hunter3":      "abc and hunter3",
	} {
		if got := c.Hide(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
