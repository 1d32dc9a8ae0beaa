//go:build real

package kafka

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

func TestRealClientsAgree(t *testing.T) {
	cmd := peer.Java(t, "kafka", "ClientFacts.java")
	cmd.Stdin = bytes.NewReader(must(json.Marshal(slices.Collect(maps.Keys(jaasCases)))))
	var java struct {
		Names      map[Role][]string
		Options    map[string]props
		Partitions map[string]int
	}
	if err := json.Unmarshal([]byte(output(t, cmd)), &java); err != nil {
		t.Fatal(err)
	}

	for _, role := range roles {
		if len(java.Names[role]) == 0 {
			t.Errorf("Java lists no settings for the %s", role)
		}
		for _, name := range java.Names[role] {
			_, problems := Parse(role, props{name: ""})
			for _, p := range problems {
				if strings.HasPrefix(p.Message, "unknown") {
					t.Errorf("%s: %v", role, p)
				}
			}
		}
	}

	partitioner := new(reader).partitioner().ForTopic(topic).(kgo.TopicBackupPartitioner)
	for text, want := range jaasCases {
		if got, parsed := java.Options[text]; !parsed || !maps.Equal(got, want) {
			t.Errorf("%s: Kafka reads %q, we read %q", text, got, want)
		}
		if got := partitioner.PartitionByBackup(&kgo.Record{Key: []byte(text)}, 1000, nil); got != java.Partitions[text] {
			t.Errorf("key %q goes to partition %d, but with Kafka's producer to %d", text, got, java.Partitions[text])
		}
	}
}
