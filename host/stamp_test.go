package host_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A stampSink follows the versions with which plugins stamp the records of one partition, and keeps no record.
type stampSink struct {
	t       testing.TB
	mu      sync.Mutex
	seen    sighting
	changed chan struct{} // closed and replaced at each write
}

// A sighting is what a stampSink has seen.
type sighting struct {
	records  int64
	version  string // of the last one
	versions int    // how many runs of one version they make
	last     time.Time
	gap      time.Duration // the longest between two writes
}

type stamp struct {
	offset  int64
	version string
}

// newStampSite returns a site whose connectors of the class Stamps all write to the sink. It keeps no compiled code.
func newStampSite(t testing.TB) (*site, *stampSink) {
	s, sink := newSite(t).startServices(1, nil), &stampSink{t: t, changed: make(chan struct{})}
	s.worker["plugin.cache.dir"] = ""
	s.classes = append(s.classes, connector.Class{Names: []string{"Stamps"}, NewSink: func(connector.Config) (connector.Sink, error) { return sink, nil }})
	return s, sink
}

func stamping(settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=Stamps", "topics=in", "transforms=t", "transforms.t.type=Tiny"), settings...)
}

func (*stampSink) Plan() connector.SinkPlan {
	return connector.SinkPlan{InFlight: 1, Batch: 500, Values: true}
}
func (k *stampSink) Open(connector.Task) (connector.Writer, error) { return k, nil }
func (*stampSink) Close() error                                    { return nil }

func (*stampSink) Prepare(r *connector.Record) (connector.Message, error) {
	version := r.Value.Field("version").Text() // The probe puts it there.
	if len(r.Headers) == 1 {
		version = r.Headers[0].Text()
	}
	if version == "" {
		return connector.Message{}, fmt.Errorf("it has no version, and %d headers", len(r.Headers))
	}
	return connector.Message{Size: 1, Payload: stamp{r.Origin.Offset, version}}, nil
}

func (k *stampSink) Write(_ context.Context, messages []connector.Message) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, m := range messages {
		got := m.Payload.(stamp)
		if got.offset != k.seen.records {
			k.t.Errorf("offset %d came in place of %d", got.offset, k.seen.records)
		}
		k.seen.records = got.offset + 1
		if got.version != k.seen.version {
			k.seen.version, k.seen.versions = got.version, k.seen.versions+1
		}
	}
	if !k.seen.last.IsZero() {
		k.seen.gap = max(k.seen.gap, time.Since(k.seen.last))
	}
	k.seen.last = time.Now()
	close(k.changed)
	k.changed = make(chan struct{})
	return nil
}

// await returns the first sighting that is done. done may change what the next one builds on.
func (k *stampSink) await(done func(*sighting) bool) sighting {
	k.t.Helper()
	for timeout := time.After(kafkatest.Timeout); ; {
		k.mu.Lock()
		seen, changed := k.seen, k.changed
		ok := done(&k.seen)
		k.mu.Unlock()
		if ok {
			return seen
		}
		select {
		case <-changed:
		case <-timeout:
			k.t.Fatalf("gave up waiting at %+v", seen)
		}
	}
}

// flow sends a record, and returns the version that stamped it.
func (s *site) flow(sink *stampSink) string {
	s.t.Helper()
	before := sink.await(func(*sighting) bool { return true })
	s.Values("in", "{}")
	return sink.await(func(now *sighting) bool { return now.records > before.records }).version
}
