//go:build real

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// These are RabbitMQ's queues of other types than classic.
const (
	failingQuorum = "failing" + peer.Quorum
	refusalQuorum = "refusal" + peer.Quorum
	resumedStream = "resumed" + peer.Stream
	shortStream   = "short" + peer.Stream
	failingStream = "failing" + peer.Stream
)

var typedQueues = []string{failingQuorum, refusalQuorum, resumedStream, shortStream, failingStream}

// keepState gives the route's workers one state.dir, and returns it.
func (r *route) keepState() string {
	dir := r.t.TempDir()
	r.worker = append(r.worker, "state.dir="+dir)
	return dir
}

// testRepeatedFailure restarts a task more often than a quorum queue's delivery limit, which is 20.
func (r *rig) testRepeatedFailure(t *testing.T) {
	const good, restarts = 50, 25
	route := r.routeOf(t, failingQuorum)
	route.keepState()
	bad := route.send(peer.Message{"id=string:bad", "value=string:" + strings.Repeat("x", 1_200_000)})
	r.qpid.Send(t, route.node, good, text("{n}"))
	restarting := []string{"task.restart.policy=backoff", "task.restart.backoff.min.ms=1", "task.restart.backoff.max.ms=1"}

	worker := route.start(restarting...)
	kafkatest.Eventually(t, "the task has failed often enough", func() bool { return strings.Count(worker.logged(), "task failed") >= restarts })
	worker.kill()
	if attached := strings.Count(worker.logged(), "attached"); attached != 10 {
		t.Fatalf("the task attached %d times", attached)
	}
	route.start().fails(`after 10 failures.*amqp.consumer.max.attempts=11.*MESSAGE_TOO_LARGE`)

	// With a limit above the broker's, the bad message uses up its own attempts, but not those of the others.
	worker = route.start(append(restarting, "amqp.consumer.max.attempts=100")...)
	var keys []string
	for n := range good {
		keys = append(keys, fmt.Sprint(n))
	}
	route.expect(keys...)
	worker.await("attached(?s).*MESSAGE_TOO_LARGE")
	worker.stop()
	route.expectQueued(peer.Dead, bad)
}

// testAdviceAfterARefusal follows the errors' advice, for a message that the default mode cannot write.
func (r *rig) testAdviceAfterARefusal(t *testing.T) {
	var route *route
	if r.isRabbit() {
		route = r.routeOf(t, refusalQuorum)
	} else {
		route = r.route(t)
	}
	route.keepState()
	route.send(peer.Message{"id=string:map", "value=map:a"}, text("after"))
	route.start().fails("the body is a map.*amqp.data.mode")
	route.start("amqp.data.mode=JSON", "amqp.consumer.max.attempts=1").fails("set amqp.consumer.max.attempts=2")
	worker := route.start("amqp.data.mode=JSON", "amqp.consumer.max.attempts=2")
	route.expect("map", "after")
	worker.stop()

	// The count ends with the message.
	route.send(text("later"))
	worker = route.start("amqp.consumer.max.attempts=1")
	route.expect("map", "after", "later")
	worker.stop()
}

func (r *rig) testStream(t *testing.T) {
	route := r.routeOf(t, resumedStream)
	state := route.keepState()
	route.send(text("before the first start"))
	worker := route.start("tasks.max=2", "kafka.commit.timeout.ms=100")
	want := []string{"before the first start"}
	route.expect(want...)
	worker.await("this task is idle")
	send := func(key string) {
		route.send(text(key))
		want = append(want, key)
	}

	r.kafka.Pause(t, func() {
		send("as Kafka stops")
		worker.await("a write has had no answer")
		send("while Kafka is stopped")
	})
	route.expect(want...)
	if attached := strings.Count(worker.logged(), "attached"); attached != 2 {
		t.Errorf("the two tasks attached %d times", attached)
	}

	r.broker.Disconnect(t)
	send("after a lost connection")
	route.expect(want...)
	worker.stop()

	send("while stopped")
	worker = route.start("amqp.consumer.qos=EXACTLY_ONCE")
	route.expect(want...)
	worker.stop()

	// To the task, this looks like a stream that was created again, and has another message at the stored offset.
	files, _ := filepath.Glob(filepath.Join(state, "offsets-*.json"))
	if len(files) != 1 {
		t.Fatalf("state.dir has the offsets files %v", files)
	}
	stored, err := os.ReadFile(files[0])
	if err == nil {
		err = os.WriteFile(files[0], regexp.MustCompile(`checksum=\w+`).ReplaceAll(stored, []byte("checksum=00000000")), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	route.start().fails("the stored offset 4 .* is not the one that was read there")
}

func (r *rig) testFailureInAStream(t *testing.T) {
	route := r.routeOf(t, failingStream)
	route.keepState()
	route.send(text("skipped"), text("before"), peer.Message{"id=string:list", "value=list:a"}, text("after"))
	route.start("amqp.stream.start.offset=1").fails(failingStream + "@2: .*the body is a list")
	worker := route.start("amqp.data.mode=JSON", "amqp.consumer.max.attempts=1")
	route.expect("before", "list", "after")
	worker.stop()
}

// testSubscription names a topic, and says nothing of subscriptions.
func (r *rig) testSubscription(t *testing.T) {
	route := r.route(t)
	if r.isRabbit() {
		route.start("amqp.source=/exchange/" + peer.Topic + "/key").fails("bind a durable queue")
		return
	}
	route.node.Address = r.broker.TopicTarget
	route.start("amqp.consumer.durable=false").fails("the address is a topic.*remove amqp.consumer.durable")
	worker := route.start()
	worker.await("attached")
	worker.stop()
	route.send(text("while stopped"))
	worker = route.start()
	route.expect("while stopped")
	worker.stop()
}

// testRejection looks at the frame, since Azure Service Bus goes by a rejection's condition and cannot be run here.
func (r *rig) testRejection(t *testing.T) {
	route, tap := r.route(t), newTap(t, r.broker.Addr)
	bad := route.send(peer.Message{"id=string:bad", "value=map:a"})
	route.send(text("after"))
	worker := route.start("errors.tolerance=all", "amqp.port="+peer.Port(tap.addr))
	route.expect("after")
	worker.stop()
	if tap.deadLetters.Load() != 1 {
		t.Errorf("%d rejections have Service Bus's condition", tap.deadLetters.Load())
	}
	route.expectQueued(peer.Dead, bad)
}

func (r *rig) testBytesAndAnnotations(t *testing.T) {
	route := r.route(t)
	route.send(peer.Message{"id=string:i", "app.customer=string:c-7", "annotation=maps:a", "data=binary:\x08\x96\x01"})
	worker := route.start("amqp.data.mode=BYTES", "value.converter=ByteArrayConverter", "amqp.key.extractor=app.customer",
		"amqp.header.annotations=true", "amqp.header.value.format=STRING")
	record := route.upTo("c-7")[0]
	headers := headersOf(record)
	if string(record.Value) != "\x08\x96\x01" || headers["annotation.x-opt-history"] != `[{"k":"a"},{"l":"a"}]` {
		t.Errorf("got %q, with %v", record.Value, headers)
	}
	worker.stop()
}

// testStreamRetention lets a stream drop messages while the connector is down, and then resets its offsets. It runs in a cluster.
func (r *rig) testStreamRetention(t *testing.T) {
	route := r.routeOf(t, shortStream)
	route.send(text("first"))
	worker := start(t, "run", writeFile(t, "worker.properties", "bootstrap.servers="+r.kafka.Addr, "listeners=http://127.0.0.1:0", "group.id=streams",
		"config.storage.topic=streams-configs", "offset.storage.topic=streams-offsets", "status.storage.topic=streams-statuses",
		"config.storage.replication.factor=1", "offset.storage.replication.factor=1", "status.storage.replication.factor=1"), route.config())
	api, path := resttest.Connect(t, worker.await(`(http://127.0.0.1:\d+)`)[1]), "/connectors/"+route.topic
	route.expect("first")
	stop := func() {
		api.Call("PUT "+path+"/stop", nil)
		api.Await(path+"/status", "connector/state", "STOPPED")
	}

	stop()
	for n := range 8 {
		route.send(peer.Message{fmt.Sprint("id=string:", n), "value=string:" + strings.Repeat("x", peer.StreamBytes/2)})
	}
	api.Call("PUT "+path+"/resume", nil)
	written := len(route.upTo("7"))
	status := api.Await(path+"/status", "tasks/0/notices/0/source", "amqp.source")
	if got := status.At("tasks/0/notices/0/message"); !strings.Contains(got, "removed the offsets 1 to ") {
		t.Errorf("the notice is %q", got)
	}

	stop()
	api.Want(http.StatusOK, "DELETE "+path+"/offsets", nil)
	api.Call("PUT "+path+"/resume", nil)
	if again := route.cluster.Consume(route.topic, written+1)[written]; string(again.Key) == "first" {
		t.Error("the stream still has its first message")
	}
	worker.stop()
}
