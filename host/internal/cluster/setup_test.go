package cluster

import (
	"context"
	"maps"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/goleak"

	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/standin/broker"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A site is a stand-in for Kafka, and a record of who runs what.
type site struct {
	*kafkatest.Cluster
	t      *testing.T
	broker *broker.Broker

	mu     sync.Mutex
	starts int
	owners map[string]map[int]*node
}

func newSite(t *testing.T) *site {
	t.Parallel()
	b, err := broker.Start(net.JoinHostPort("127.0.0.1", "0"), "", kfake.GroupMinSessionTimeout(100*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return &site{Cluster: kafkatest.Connect(t, b.Addr()), t: t, broker: b, owners: map[string]map[int]*node{}}
}

// A node is a worker whose tasks start and stop at once. It fails the test if one runs in two places.
type node struct {
	*Cluster
	site   *site
	work   map[string]Work
	hash   string // of its one plugin
	levels []string
	topics map[string][]string
	stop   func() error
	wait   func() error
}

func (s *site) group() *Group {
	client, problems := kafka.Parse(kafka.Admin, map[string]string{"bootstrap.servers": s.Addr})
	if err := problems.Err(); err != nil {
		s.t.Fatal(err)
	}
	topic := func(name string) Topic { return Topic{Setting: name + ".storage.topic", Name: name, Replicas: 1} }
	return &Group{
		ID: "g", Client: client, Configs: topic("config"), Statuses: topic("status"), Offsets: topic("offset"),
		SessionTimeout: time.Minute, HeartbeatInterval: 20 * time.Millisecond, RebalanceTimeout: time.Minute,
	}
}

func (s *site) launch(name string, g *Group) *node {
	n := &node{site: s, hash: "same"}
	n.Cluster = New(Options{Name: name, Runner: n, Log: hclog.NewNullLogger(), Group: g, LogLevel: func(logger, level string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		n.levels = append(n.levels, logger+"="+level)
	}})
	ctx, cancel := context.WithTimeout(context.Background(), kafkatest.Timeout)
	result := make(chan error, 1)
	var stopped sync.Once
	go func() {
		result <- n.Run(ctx, func() {
			stopped.Do(func() {
				n.Assign(nil, false)
				s.mu.Lock()
				defer s.mu.Unlock()
				n.hash = ""
			})
		})
	}()
	n.wait = sync.OnceValue(func() error { return <-result })
	n.stop = func() error { cancel(); return n.wait() }
	s.t.Cleanup(func() { _ = n.stop() })
	return n
}

func (s *site) start(name string) *node {
	n := s.launch(name, s.group())
	kafkatest.Eventually(s.t, name+" has joined", func() bool { return n.Health() == nil })
	return n
}

func (n *node) Assign(work map[string]Work, _ bool) {
	s := n.site
	s.mu.Lock()
	defer s.mu.Unlock()
	if n.hash == "" {
		return
	}
	before := map[string]map[int]*node{}
	for name, owners := range s.owners {
		before[name] = maps.Clone(owners)
		maps.DeleteFunc(owners, func(_ int, owner *node) bool { return owner == n })
	}
	n.work = work
	for name, w := range work {
		for _, id := range w.IDs {
			if other := s.owners[name][id]; other != nil {
				s.t.Errorf("%s/%d runs on %s and on %s", name, id, other.self.Name, n.self.Name)
			}
			if s.owners[name] == nil {
				s.owners[name] = map[int]*node{}
			}
			s.owners[name][id] = n
			if before[name][id] != n {
				s.starts++
			}
		}
	}
}

func (n *node) Held() map[string][]int {
	n.site.mu.Lock()
	defer n.site.mu.Unlock()
	held := map[string][]int{}
	for name, w := range n.work {
		if len(w.IDs) > 0 {
			held[name] = w.IDs
		}
	}
	return held
}

func (n *node) Report(name string) (Report, bool) {
	n.site.mu.Lock()
	defer n.site.mu.Unlock()
	w := n.work[name]
	report := Report{Revision: w.Revision, State: w.Target, Plugins: []Plugin{{Stage: "mapper", Name: "p", Version: "1", Hash: n.hash}}}
	for _, id := range w.IDs {
		report.Tasks = append(report.Tasks, Task{ID: id, State: w.Target})
	}
	return report, len(w.IDs) > 0
}

func (n *node) TakeTopics() (topics map[string][]string) {
	n.site.mu.Lock()
	defer n.site.mu.Unlock()
	topics, n.topics = n.topics, nil
	return topics
}

func (n *node) create(tasks int) {
	const name = "x"
	n.site.t.Helper()
	d := Definition{Config: map[string]string{"name": name}, MaxTasks: tasks, Target: Running}
	if err := n.Configure(n.site.t.Context(), map[string]Definition{name: d}); err != nil {
		n.site.t.Fatal(err)
	}
}

// awaitSpread waits until the node sees each worker run so many of a connector's tasks.
func (n *node) awaitSpread(name string, want map[string]int) {
	n.site.t.Helper()
	kafkatest.Eventually(n.site.t, "the tasks are spread", func() bool {
		status, _ := n.Status(name)
		got := map[string]int{}
		for _, t := range status.Tasks {
			if t.State == Running {
				got[t.Worker]++
			}
		}
		return maps.Equal(got, want)
	})
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}
