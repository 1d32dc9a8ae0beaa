package kafka

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAnOutageDoesNotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		log := newLogger(hclog.New(&hclog.LoggerOptions{Output: &text}))
		for attempt := range 600 {
			log.Log(kgo.LogLevelWarn, "no connection", "attempt", attempt)
			log.Log(kgo.LogLevelWarn, "no metadata")
			time.Sleep(100 * time.Millisecond) // on the bubble's clock
		}
		if strings.Count(text.String(), "no connection") != 6 || strings.Count(text.String(), "no metadata") != 6 {
			t.Errorf("want each warning 6 times in a minute, but the log has\n%.2000s", &text)
		}
	})
}
