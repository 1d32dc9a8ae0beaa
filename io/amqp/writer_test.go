package amqp

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

func openWriter(t *testing.T, b *fakeBroker, given ...string) *writer {
	t.Helper()
	s, problems := configureSink(append(given, b.start(t))...)
	if problems != "" {
		t.Fatal(problems)
	}
	w, _ := s.Open(connector.Task{Log: hclog.NewNullLogger()})
	t.Cleanup(func() { w.Close() })
	return w.(*writer)
}

// batchOf makes a message of each body. Its key is the body's first letter, or null if that is "-".
func batchOf(t *testing.T, w *writer, bodies ...string) []connector.Message {
	t.Helper()
	var batch []connector.Message
	for _, body := range bodies {
		r := &connector.Record{Wire: connector.Wire{Value: []byte(body)}}
		if body[0] != '-' {
			r.Wire.Key = []byte(body[:1])
		}
		m, err := w.sink.Prepare(r)
		if err != nil {
			t.Fatal(err)
		}
		batch = append(batch, m)
	}
	return batch
}

func kindOf(err error) string {
	switch {
	case err == nil:
		return "ok"
	case failure.IsRecord(err):
		return "record"
	case failure.IsTemporary(err):
		return "temporary"
	default:
		return "fatal"
	}
}

func expectWrite(t *testing.T, w *writer, batch []connector.Message, kind, text string) {
	t.Helper()
	err := w.Write(t.Context(), batch)
	if got := fmt.Sprint(err); kindOf(err) != kind || !strings.Contains(got, text) || strings.Contains(got, "s3cr3t") {
		t.Fatalf("got %s: %v; want %s: %s", kindOf(err), err, kind, text)
	}
}

func expectReceived(t *testing.T, b *fakeBroker, want string) {
	t.Helper()
	if got := strings.Join(b.received(), " "); got != want {
		t.Errorf("the broker got %s, want %s", got, want)
	}
}

// firstTime answers the first copy of one body as given, and accepts everything else.
func firstTime(chosen string, a answer) func(string, int) answer {
	return func(body string, repeats int) answer {
		if body == chosen && repeats == 0 {
			return a
		}
		return accepting
	}
}

func TestWhatEachAnswerMeans(t *testing.T) {
	for name, c := range map[string]struct {
		answer     answer
		kind, text string
	}{
		"accepted":           {accepting, "ok", ""},
		"released":           {settleAs(described(releasedCode)), "temporary", "leads to a queue"},
		"modified":           {settleAs(described(modifiedCode, encodedTrue)), "temporary", "leads to a queue"},
		"no outcome":         {settleAs(encodedNull), "temporary", "has not taken"},
		"no reason":          {settleAs(described(rejectedCode)), "temporary", "full or down"},
		"full":               {rejecting(amqp.ErrCondResourceLimitExceeded, "q is full"), "temporary", "q is full"},
		"unknown reason":     {rejecting("failed", "AMQ229999: s3cr3t"), "temporary", "failed AMQ229999"},
		"too large":          {rejecting(amqp.ErrCondMessageSizeExceeded, "s3cr3t"), "record", "message-size-exceeded"},
		"malformed":          {rejecting(amqp.ErrCondDecodeError, "s3cr3t"), "record", "decode-error"},
		"large properties":   {rejecting("failed", "AMQ149005: s3cr3t"), "record", "remove some headers"},
		"forbidden":          {rejecting(amqp.ErrCondUnauthorizedAccess, "s3cr3t"), "fatal", "permission to send"},
		"may not create":     {rejecting("failed", "AMQ229213: s3cr3t"), "fatal", "create amqp.target"},
		"detached":           {detaching(amqp.ErrCondInternalError, "s3cr3t"), "temporary", "internal-error"},
		"detached for right": {detaching(amqp.ErrCondUnauthorizedAccess, "s3cr3t"), "fatal", "permission to send"},
	} {
		t.Run(name, func(t *testing.T) {
			w := openWriter(t, &fakeBroker{answer: firstTime("a1", c.answer)})
			expectWrite(t, w, batchOf(t, w, "a1"), c.kind, c.text)
			expectWrite(t, w, batchOf(t, w, "a2"), "ok", "")
		})
	}
}

func TestMessagesAreSentWithoutWaitingForOutcomes(t *testing.T) {
	for setting, bodies := range map[string][]string{"1": {"a1", "b1", "-1", "-2"}, "4": {"a1", "a2", "a3", "a4"}} {
		b := &fakeBroker{holdUntil: len(bodies)}
		w := openWriter(t, b, perKeySetting+"="+setting)
		expectWrite(t, w, batchOf(t, w, bodies...), "ok", "")
		expectReceived(t, b, strings.Join(bodies, " "))
	}
}

func TestARejectedMessageIsNotOvertakenAndNoOtherIsRepeated(t *testing.T) {
	b := &fakeBroker{answer: firstTime("a1", rejecting(amqp.ErrCondResourceLimitExceeded, "full"))}
	w := openWriter(t, b)
	batch := batchOf(t, w, "a1", "b1", "a2", "b2")
	expectWrite(t, w, batch, "temporary", "full")
	expectWrite(t, w, batch, "ok", "")
	expectReceived(t, b, "a1 b1 a1 a2 b2")
}

func TestOnlyOneMessageIsRetriedWhileTheQueueIsFull(t *testing.T) {
	b := &fakeBroker{answer: func(string, int) answer { return settleAs(described(rejectedCode)) }}
	w := openWriter(t, b)
	batch := batchOf(t, w, "a1", "b1", "c1")
	for range 3 {
		expectWrite(t, w, batch, "temporary", "")
	}
	expectReceived(t, b, "a1 b1 c1 a1 a1")
	if got := len(b.loggedIn()); got != 1 {
		t.Errorf("it connected %d times", got)
	}
}

func TestHalvingARefusedBatchSendsNothingTwice(t *testing.T) {
	b := &fakeBroker{answer: firstTime("b1", rejecting(amqp.ErrCondDecodeError, ""))}
	w := openWriter(t, b)
	batch := batchOf(t, w, "a1", "b1", "c1", "b2")
	expectWrite(t, w, batch, "record", "")
	expectWrite(t, w, batch[:2], "record", "")
	expectWrite(t, w, batch[:1], "ok", "")
	expectWrite(t, w, batch[1:2], "record", "decode-error")
	expectWrite(t, w, batch[2:], "ok", "")
	expectReceived(t, b, "a1 b1 c1 b2")
}

func TestAMessageOverTheLinksLimitIsNotSentAndNorAreLaterOnes(t *testing.T) {
	b := &fakeBroker{maxMessage: 200}
	w := openWriter(t, b)
	batch := batchOf(t, w, "a1", strings.Repeat("b", 200), "c1")
	expectWrite(t, w, batch, "record", "larger than the 200 bytes")
	expectWrite(t, w, batch[:1], "ok", "")
	expectReceived(t, b, "a1")
}

func TestADetachBlamesOnlyAMessageThatWasAlone(t *testing.T) {
	b := &fakeBroker{answer: func(body string, repeats int) answer {
		switch {
		case body == "b1":
			return detaching(amqp.ErrCondMessageSizeExceeded, "s3cr3t")
		case repeats == 0:
			return nil
		default:
			return accepting
		}
	}}
	w := openWriter(t, b)
	batch := batchOf(t, w, "a1", "b1")
	expectWrite(t, w, batch, "temporary", "some message")
	expectWrite(t, w, batch, "record", "because of the message")
	expectWrite(t, w, batch[:1], "ok", "")
	expectWrite(t, w, batch[1:], "record", "")
	expectReceived(t, b, "a1 b1 a1 b1")
}

func TestWhatWasAcceptedBeforeADetachIsNotRepeated(t *testing.T) {
	b := &fakeBroker{answer: firstTime("-last", detaching(amqp.ErrCondDetachForced, ""))}
	w := openWriter(t, b)
	var bodies []string
	for n := range 50 {
		bodies = append(bodies, fmt.Sprint("-", n))
	}
	batch := batchOf(t, w, append(bodies, "-last")...)
	expectWrite(t, w, batch, "temporary", "detach-forced")
	expectWrite(t, w, batch, "ok", "")
	expectReceived(t, b, strings.Join(bodies, " ")+" -last -last")
}

// huge is more than the buffers of a socket hold.
var huge = strings.Repeat("a", 32<<20)

func TestASilentBrokerIsAnOutage(t *testing.T) {
	for text, c := range map[string]struct {
		broker *fakeBroker
		body   string
	}{
		"has given no credit":     {&fakeBroker{noCredit: true}, "a1"},
		"has not answered":        {&fakeBroker{answer: firstTime("a1", nil)}, "a1"},
		"check whether q is full": {&fakeBroker{isDeaf: true}, huge},
	} {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			w := openWriter(t, c.broker, sendTimeoutSetting+"=1000")
			expectWrite(t, w, batchOf(t, w, c.body), "temporary", text)
			if len(w.idle) > 0 {
				t.Error("the connection is kept")
			}
		})
	}
}

// Only the end of the context can end these writes, since their timeout is weeks.
func TestAWriteEndsWithItsContext(t *testing.T) {
	for body, b := range map[string]*fakeBroker{"a1": {noCredit: true}, "a2": {answer: firstTime("a2", nil)}, huge: {isDeaf: true}} {
		w := openWriter(t, b, sendTimeoutSetting+"=2147483647")
		batch := batchOf(t, w, body)
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		err := w.Write(ctx, batch)
		cancel()
		if kindOf(err) != "temporary" {
			t.Errorf("%.2s: got %v", body, err)
		}
	}
}

func TestAConnectionIsRenewedWithANewToken(t *testing.T) {
	var issued atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token%d","token_type":"Bearer","expires_in":1000}`, issued.Add(1))
	}))
	defer tokens.Close()
	b := &fakeBroker{answer: firstTime("expired", detaching(amqp.ErrCondUnauthorizedAccess, ""))}
	w := openWriter(t, b, "amqp.oauth.token.endpoint="+tokens.URL, "amqp.oauth.client.id=id", "amqp.oauth.client.secret=s3cr3t")
	expectWrite(t, w, batchOf(t, w, "a1"), "ok", "")
	expectWrite(t, w, batchOf(t, w, "a2"), "ok", "")
	if left := time.Until(w.idle[0].conn.renewAt); left < 600*time.Second || left > 800*time.Second {
		t.Errorf("the renewal is in %v", left)
	}

	w.idle[0].conn.renewAt = time.Now().Add(-time.Second)
	expectWrite(t, w, batchOf(t, w, "a3"), "ok", "")
	if logins := b.loggedIn(); len(logins) != 2 || !strings.Contains(logins[1], "token2") {
		t.Errorf("the logins are %q", logins)
	}

	// A sender that becomes due during a write stops early, and takes a refusal for the token's expiry.
	due := w.takeIdle()
	defer due.close()
	due.conn.renewAt = time.Now().Add(-time.Second)
	err := due.send(t.Context(), []*outgoing{{message: amqp.NewMessage([]byte("expired"))}, {message: amqp.NewMessage([]byte("later"))}})
	if kindOf(err) != "temporary" || slices.Contains(b.received(), "later") {
		t.Errorf("got %v, and the broker got %q", err, b.received())
	}
}
