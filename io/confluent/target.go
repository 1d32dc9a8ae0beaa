package confluent

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/schemaregistry"
	"github.com/ferrule-connect/ferrule/io/confluent/internal/rows"
)

const (
	// recheckInterval is how often a writer checks again that the cluster is the right one, and has a topic.
	recheckInterval = time.Minute
	// adminTimeout limits one attempt at that check.
	adminTimeout = 30 * time.Second
	maxTopics    = 10_000
)

// A target is the other cluster, with its registry.
type target struct {
	client     *kafka.Config
	clusterID  string
	partitions int32
	compact    bool // its topics hold upserts, so the last message of each key must never expire
	registry   *schemaregistry.Client
}

// Start implements [connector.Starter]. It finds a wrong secret, cluster or schema before any record is read.
func (s *sink) Start(ctx context.Context, startup connector.Startup) error {
	w, err := s.newWriter(connector.Task{Log: startup.Log})
	if err != nil {
		return err
	}
	defer w.Close()
	if _, err := w.identify(ctx); err != nil {
		return err
	}
	cluster, topics, err := kafka.Identify(ctx, w.admin)
	if err != nil {
		return err
	}
	s.home = startup.IsHome(cluster, topics)
	for _, name := range slices.Sorted(maps.Keys(s.streams)) {
		st := s.streams[name]
		if st.topic == "" && s.routed {
			continue // A transform may change the topic, so it is not known before the first record.
		}
		topic := s.topicOf(st, name)
		if s.home && s.reads(topic) {
			return fmt.Errorf("the connector would read its own output, since the target is the cluster that it reads; give the stream %s another topic", name)
		}
		if err := w.prepareOutput(ctx, &output{encoders: st.declared, topic: topic}); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) Open(task connector.Task) (connector.Writer, error) { return s.newWriter(task) }

// A writer is one task's connection to the target.
type writer struct {
	sink     *sink
	log      hclog.Logger
	producer *kafka.Writer
	admin    *kadm.Client
	checked  *lru.Cache[string, time.Time] // when each topic was last checked
}

func (s *sink) newWriter(task connector.Task) (*writer, error) {
	admin, err := s.target.client.NewAdmin(kafka.Owner{Task: task.ID}, kgo.RequestRetries(2))
	if err != nil {
		return nil, err
	}
	producer, err := s.target.client.NewWriter(task.KafkaOwner())
	if err != nil {
		admin.Close()
		return nil, err
	}
	checked, _ := lru.New[string, time.Time](maxTopics) // Only a size under 1 is an error.
	return &writer{sink: s, log: task.Log, producer: producer, admin: admin, checked: checked}, nil
}

func (w *writer) Close() error {
	w.admin.Close()
	w.producer.Close()
	return nil
}

func (w *writer) Write(ctx context.Context, messages []connector.Message) error {
	var records []*kgo.Record
	for _, m := range messages {
		out := m.Payload.(*output)
		if len(out.records) == 0 {
			continue
		}
		if err := w.prepareOutput(ctx, out); err != nil {
			return err
		}
		records = append(records, out.records...)
	}
	err := w.producer.Write(ctx, records, len(messages) == 1)
	if failure.IsRecord(err) && len(messages) == 1 && slices.ContainsFunc(messages[0].Payload.(*output).records, kafka.Written) {
		return fmt.Errorf("the cluster took one half of an update and refused the other, so skipping it would leave the row wrong; raise the topic's limit, and restart: %s", err.Error())
	}
	return explain(err)
}

// prepareOutput makes sure that an output's topic exists and its schemas are registered, and writes the schema ids into
// its records.
func (w *writer) prepareOutput(ctx context.Context, out *output) error {
	if at, _ := w.checked.Get(out.topic); time.Since(at) > recheckInterval {
		if err := w.ensureTopic(ctx, out.topic); err != nil {
			return err
		}
		w.checked.Add(out.topic, time.Now())
	}
	if out.encoders == nil {
		return nil
	}
	if out.encoders.key != nil && w.sink.formats.key.UsesRegistry() {
		if err := w.setSchemaID(ctx, out, out.encoders.key, "key", func(r *kgo.Record) []byte { return r.Key }); err != nil {
			return err
		}
	}
	if w.sink.formats.value.UsesRegistry() {
		return w.setSchemaID(ctx, out, out.encoders.value, "value", func(r *kgo.Record) []byte { return r.Value })
	}
	return nil
}

func (w *writer) setSchemaID(ctx context.Context, out *output, e *rows.Encoder, side string, part func(*kgo.Record) []byte) error {
	subject := out.topic + "-" + side
	registered, err := w.sink.target.registry.Register(ctx, subject, e.Schema())
	if err == nil {
		_, err = w.sink.target.registry.CheckSubjectRules(ctx, subject)
	}
	switch {
	case failure.IsTemporary(err) || errors.Is(err, schemaregistry.ErrRefused):
		return err
	case errors.Is(err, schemaregistry.ErrRule):
		return fmt.Errorf("subject %s: %w", subject, err)
	case err != nil:
		return fmt.Errorf("the schema cannot be registered under the subject %s: %w; the stream's schema and avro.record.name decide what is registered", subject, err)
	}
	for _, r := range out.records {
		// A record that is retried already has its id. It must not be written to, because the producer may still be
		// reading it.
		if framed := part(r); framed != nil && binary.BigEndian.Uint32(framed[1:]) != uint32(registered.ID) {
			binary.BigEndian.PutUint32(framed[1:], uint32(registered.ID))
		}
	}
	return nil
}

// identify returns what the cluster knows of the topics, if it is the right cluster.
func (w *writer) identify(ctx context.Context, topics ...string) (kadm.TopicDetails, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	var metadata kadm.Metadata
	var err error
	if len(topics) == 0 {
		metadata, err = w.admin.BrokerMetadata(ctx)
	} else {
		metadata, err = w.admin.Metadata(ctx, topics...)
	}
	if err != nil {
		return nil, explain(kafka.Classify(err))
	}
	if metadata.Cluster != w.sink.target.clusterID {
		return nil, fmt.Errorf("cluster.id: it is %s, but the cluster at %s says that it is %s; correct the id or the address",
			w.sink.target.clusterID, w.sink.target.client.Brokers[0], metadata.Cluster)
	}
	return metadata.Topics, nil
}

func (w *writer) ensureTopic(ctx context.Context, topic string) error {
	topics, err := w.identify(ctx, topic)
	if err != nil || topics.Has(topic) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	var configs map[string]*string
	if w.sink.target.compact {
		configs = map[string]*string{"cleanup.policy": new("compact")}
	}
	if err := kafka.CreateTopic(ctx, w.admin, topic, w.sink.target.partitions, -1, configs); err != nil {
		return explain(kafka.Classify(fmt.Errorf("creating the topic %s: %w", topic, err)))
	}
	w.log.Info("topic created in the target", "topic", topic)
	return nil
}

func explain(err error) error {
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		return errors.New("the cluster refuses cluster.api.key with cluster.api.secret; check both, and that the key is this cluster's")
	}
	return err
}
