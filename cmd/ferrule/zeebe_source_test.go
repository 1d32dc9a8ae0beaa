package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// A jobSite is a Zeebe, and a Kafka that creates no topic by itself.
type jobSite struct {
	t     *testing.T
	kafka *kfake.Cluster
	zeebe *gateway.Server
}

func newJobSite(t *testing.T, options gateway.Options) *jobSite {
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders", "denied", "dead"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(kafka.Close)
	zeebe, err := gateway.Start("127.0.0.1:0", options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(zeebe.Close)
	return &jobSite{t, kafka, zeebe}
}

func (s *jobSite) create(jobType, topic, variables string) {
	s.t.Helper()
	j := gateway.Job{Type: jobType, CustomHeaders: map[string]string{"kafka-topic": topic}, Variables: json.RawMessage(variables)}
	if err := s.zeebe.CreateJob(j); err != nil {
		s.t.Fatal(err)
	}
}

func (s *jobSite) run(settings ...string) *process {
	worker := writeFile(s.t, "worker.properties", "bootstrap.servers="+s.kafka.ListenAddrs()[0], "listeners=", "task.shutdown.graceful.timeout.ms=100")
	source := writeFile(s.t, "source.properties", append(settings,
		"name=jobs", "connector.class=ZeebeSource", "job.value.format=variables", "key.converter=StringConverter",
		"value.converter=JsonConverter", "value.converter.schemas.enable=false",
		"zeebe.client.gateway.address="+s.zeebe.Addr(), "zeebe.client.security.plaintext=true", "zeebe.client.requestTimeout=60000")...)
	return start(s.t, "run", worker, source)
}

// awaitLeft waits until there are n jobs that are not completed, and something holds of each.
func (s *jobSite) awaitLeft(n int, holds func(gateway.JobStatus) bool) (jobs []gateway.JobStatus) {
	s.t.Helper()
	kafkatest.Eventually(s.t, "Zeebe's jobs are as expected", func() bool {
		jobs = s.zeebe.Jobs()
		return len(jobs) == n && !slices.ContainsFunc(jobs, func(j gateway.JobStatus) bool { return !holds(j) })
	})
	return jobs
}

func (s *jobSite) values(topic string, n int) (values []string) {
	for _, r := range kafkatest.Connect(s.t, s.kafka.ListenAddrs()[0]).Consume(topic, n) {
		values = append(values, string(r.Value))
	}
	return values
}

func TestAJobWithABadTopicIsFailedAndTheOthersPass(t *testing.T) {
	t.Parallel()
	s := newJobSite(t, gateway.Options{})
	s.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "denied", Err: kerr.TopicAuthorizationFailed, Count: -1})
	reasons := map[string]string{"": "names no topic", "a b": "a topic's name must", "denied": "grant the connector Write", "missing": "topic missing does not exist"}
	for topic := range reasons {
		s.create("kafka", topic, "")
		s.create("kafka", "orders", `{"price":1.50}`)
	}
	worker := s.run("errors.tolerance=none", "job.retry.backoff.ms=0")
	for _, j := range s.awaitLeft(len(reasons), func(j gateway.JobStatus) bool { return j.Retries == 0 }) {
		if want := reasons[j.CustomHeaders["kafka-topic"]]; !strings.Contains(j.ErrorMessage, want) {
			t.Errorf("the incident says %q, want %q", j.ErrorMessage, want)
		}
	}
	s.create("kafka", "orders", `{"last":true}`)
	want := append(slices.Repeat([]string{`{"price":1.50}`}, len(reasons)), `{"last":true}`)
	if got := s.values("orders", len(want)); !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
	worker.stop()
}

func TestJobsWaitOutAnOutageOfKafkaAndAStopWithinIt(t *testing.T) {
	t.Parallel()
	var renewals atomic.Int32
	s := newJobSite(t, gateway.Options{InterceptJob: func(_ context.Context, command gateway.Command, _ int64) error {
		if command == gateway.UpdateTimeout {
			renewals.Add(1)
		}
		return nil
	}})
	outage := s.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	for _, jobType := range []string{"a", "b", "c"} {
		s.create(jobType, "orders", `{"type":"`+jobType+`"}`)
	}
	settings := []string{"job.types=a,b,c", "tasks.max=2", "zeebe.client.job.timeout=600"}
	worker := s.run(settings...)
	kafkatest.Eventually(t, "the locks are renewed", func() bool { return renewals.Load() >= 12 })
	worker.stop()
	s.awaitLeft(3, func(j gateway.JobStatus) bool { return j.State == gateway.Activatable && j.Retries == 3 })

	outage.Remove()
	worker = s.run(settings...)
	s.awaitLeft(0, nil)
	got := s.values("orders", 3)
	slices.Sort(got)
	if want := []string{`{"type":"a"}`, `{"type":"b"}`, `{"type":"c"}`}; !slices.Equal(slices.Compact(got), want) {
		t.Errorf("got %s, want %s", got, want)
	}
	worker.stop()
}

func TestAJobIsCompletedOnlyOnceKafkaHasItsDeadLetter(t *testing.T) {
	t.Parallel()
	s := newJobSite(t, gateway.Options{})
	s.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "orders", Err: kerr.MessageTooLarge, Count: -1})
	refusal := s.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "dead", Err: kerr.TopicAuthorizationFailed, Count: -1})
	s.create("kafka", "orders", `{"price":1.50}`)
	settings := []string{"errors.tolerance=all", "errors.deadletterqueue.topic.name=dead"}
	s.run(settings...).await("TOPIC_AUTHORIZATION_FAILED")
	s.awaitLeft(1, func(j gateway.JobStatus) bool { return j.State == gateway.Activatable && j.Retries == 3 })

	refusal.Remove()
	worker := s.run(settings...)
	s.awaitLeft(0, nil)
	if got := s.values("dead", 1)[0]; !strings.HasPrefix(got, `{"key":`) || !strings.HasSuffix(got, `"variables":{"price":1.50}}`) {
		t.Errorf("the dead letter is %s", got)
	}
	worker.stop()
}

func TestDevNamesTheLineOfABadJob(t *testing.T) {
	jobs := writeFile(t, "jobs.jsonl", `{"type":"a"}`, `{}`)
	_, log, err := finish(t, "dev", "--kafka-listen=127.0.0.1:0", "--zeebe-listen=127.0.0.1:0", "--rest-listen=", "--zeebe-jobs", jobs)
	if err == nil || !strings.Contains(log, "jobs.jsonl: line 2: a job needs a type") {
		t.Errorf("got %v\n%s", err, log)
	}
}
