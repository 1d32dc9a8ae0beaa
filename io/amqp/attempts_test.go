package amqp

import (
	"maps"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/host/connector"
)

func TestAttemptsAreCountedForOneMessageInAllTasks(t *testing.T) {
	s, _ := configure(Connector(), "amqp.consumer.max.attempts=3")
	offsets := map[string]string{}
	for i, run := range []struct {
		task              int
		returned, failure string
	}{
		{0, "a", "earlier"}, {0, "a", "earlier"}, {0, "b", "the cause"},
		{0, "b", ""}, {0, "", "no broker"}, // Neither a stop nor a failure with no message counts.
		{1, "b", "the cause"}, {0, "b", "the cause"},
	} {
		opened, err := s.Open(connector.Task{ID: run.task}, offsets)
		if err != nil {
			t.Fatalf("run %d: %v", i, err)
		}
		r := opened.(*reader)
		r.link = &link{returned: run.returned}
		maps.Copy(offsets, r.Finish(run.failure))
	}
	_, err := s.Open(connector.Task{ID: 2}, offsets)
	if err == nil || !strings.Contains(err.Error(), "max.attempts=4") || !strings.HasSuffix(err.Error(), "the cause") {
		t.Errorf("got %v", err)
	}
}

func TestAttemptsAreKeptWhenTasksTradeMessages(t *testing.T) {
	s, _ := configure(Connector(), "amqp.consumer.max.attempts=3")
	offsets := map[string]string{}
	fail := func(task int, returned string) error {
		opened, err := s.Open(connector.Task{ID: task}, offsets)
		if err != nil {
			return err
		}
		r := opened.(*reader)
		r.link = &link{returned: returned}
		maps.Copy(offsets, r.Finish("the cause in "+returned))
		return nil
	}
	for i, returned := range []string{"a", "b", "b", "a", "a"} {
		if err := fail(i%2, returned); err != nil {
			t.Fatalf("run %d: %v", i, err)
		}
	}
	if err := fail(1, "b"); err == nil || !strings.HasSuffix(err.Error(), "the cause in a") {
		t.Errorf("got %v", err)
	}
}
