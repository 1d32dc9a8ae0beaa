//go:build real

package faults

import (
	"bytes"
	"context"
	"strconv"
	"sync/atomic"

	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
)

// maxJobsActive is how many jobs the Zeebe source holds at once, and so the most that one interruption can repeat.
const maxJobsActive = 100

// addZeebeSource adds a source whose inputs are the variables of jobs.
// Each job has one retry, so a fault that makes the source fail a job loses it.
func (s *suite) addZeebeSource() {
	server, err := gateway.Start("127.0.0.1:0", gateway.Options{})
	must(s.t, err)
	s.t.Cleanup(server.Close)
	gatewayProxy := newProxy(s.t)
	s.proxies = append(s.proxies, gatewayProxy)

	jobs := &jobFeed{server: server, topic: s.name + "-zeebe-source"}
	r := &route{name: jobs.topic, readsJobs: true, feed: &feed{write: jobs.write}, settled: jobs.firstOpen}
	s.addSource(r, config{
		"connector.class":                   "ZeebeSource",
		"job.value.format":                  "variables",
		"value.converter.schemas.enable":    "false",
		"zeebe.client.gateway.address":      gatewayProxy.forward(server.Addr()),
		"zeebe.client.security.plaintext":   "true",
		"zeebe.client.worker.maxJobsActive": strconv.Itoa(maxJobsActive),
	})
	// Unlike the other sources, this one takes its topic from each input, and reads values rather than text.
	delete(r.config, "topic")
	r.config["value.converter"] = "JsonConverter"
}

// A jobFeed creates a job for each input.
type jobFeed struct {
	server  *gateway.Server
	topic   string
	created atomic.Int64
}

func (f *jobFeed) write(_ context.Context, from, until int) error {
	for n := from; n < until; n++ {
		job := gateway.Job{Type: "kafka", CustomHeaders: map[string]string{"kafka-topic": f.topic}, Variables: input(n), Retries: 1}
		if err := f.server.CreateJob(job); err != nil {
			return err
		}
		f.created.Add(1)
	}
	return nil
}

// firstOpen returns the number of the first input whose job is not completed.
func (f *jobFeed) firstOpen() int {
	created := int(f.created.Load())
	open := f.server.Jobs()
	if len(open) == 0 {
		return created
	}
	n, _ := inputNumber(open[0].Variables)
	return n
}

// trimLetter cuts off what follows the input in one of the route's dead letters. A job's variables are its last member.
func (r *route) trimLetter(letter []byte) []byte {
	if r.readsJobs {
		return bytes.TrimSuffix(letter, []byte("}"))
	}
	return letter
}
