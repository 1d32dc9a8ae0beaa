package task

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/io/kafka"
)

// A recorder is a delivery that notes what each record has become.
type recorder struct{ got []string }

func (*recorder) Close() {}

func (d *recorder) Deliver(b *delivery.Batch) {
	for _, r := range b.Records {
		text := fmt.Sprint(len(r.Messages))
		if r.Failed {
			text = "failed"
		}
		if r.DeadLetter != nil {
			text += "+letter"
		}
		if r.Fatal {
			text += "+fatal"
		}
		d.got = append(d.got, text)
	}
}

func TestTheErrorPolicyDecidesWhatIsDelivered(t *testing.T) {
	result := func(topic string) pipeline.Item { return pipeline.FromWire(abi.Record{Topic: topic}, connector.Wire{}) }
	outcomes := map[rune]pipeline.Outcome{
		'.': {Results: []pipeline.Item{result("out")}},
		':': {Results: []pipeline.Item{result("out"), result("out")}},
		'-': {},
		'!': {Failure: &pipeline.Failure{Err: errors.New("bad record")}},
		'?': {Results: []pipeline.Item{result("out"), result("not a topic")}}, // The sink cannot prepare the second.
	}
	for _, c := range []struct {
		tolerance, deadLetterTopic, records string
		want, failure                       string
		dropped                             int64
	}{
		{"none", "", ".:-", "1 2 0", "", 1},
		{"none", "", ".!-!", "1 failed+fatal", "in[0]@1: bad record", 0},
		{"none", "dead", "!.", "failed+letter+fatal", "in[0]@0: bad record", 0},
		{"all", "", "!.", "failed 1", "", 0},
		{"all", "dead", "!?-.", "failed+letter failed+letter 0 1", "", 1},
	} {
		log := hclog.NewNullLogger()
		worker, _ := config.ParseWorker(map[string]string{"bootstrap.servers": "127.0.0.1:1"}, config.Context{Classes: []connector.Class{kafka.Connector()}, Log: log})
		parsed := worker.ParseConnector(map[string]string{
			"name": "c", "connector.class": "KafkaSink", "topics": "in", "target.topic": "out",
			"errors.tolerance": c.tolerance, "errors.deadletterqueue.topic.name": c.deadLetterTopic,
		})
		task, delivered, failure := New(0, worker, parsed, nil, metrics.NewTask(log), log), &recorder{}, ""
		task.delivery = delivered
		task.policy = &policy{
			connector: parsed, task: task.self, stats: task.stats,
			judge: func(_ *delivery.Record, f connector.Failure) bool { return f.Tolerated },
			fail:  func(err error) { failure += err.Error() },
		}

		batch := delivery.NewBatch()
		var all []pipeline.Outcome
		for offset, kind := range c.records {
			batch.Records = append(batch.Records, delivery.Record{Stream: new(delivery.Stream), Kafka: &kgo.Record{Topic: "in", Offset: int64(offset)}})
			all = append(all, outcomes[kind])
		}
		task.deliver(batch, all)
		if got := strings.Join(delivered.got, " "); got != c.want || failure != c.failure || task.stats.Dropped.Load() != c.dropped {
			t.Errorf("%+v: got %q and the failure %q, with %d dropped", c, got, failure, task.stats.Dropped.Load())
		}
	}
}
